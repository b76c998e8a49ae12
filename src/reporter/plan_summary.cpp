#include "reporter/plan_summary.hpp"

#include <fmt/format.h>

#include "reporter/json.hpp"

namespace xferlab::reporter {
namespace {

/// "0..3, 7"
std::string runs_of(const std::vector<std::size_t>& numbers) {
  std::string text;
  for (std::size_t first = 0, last = 0; first < numbers.size(); first = ++last) {
    while (last + 1 < numbers.size() && numbers[last + 1] == numbers[last] + 1) ++last;
    text += fmt::format("{}{}", text.empty() ? "" : ", ", numbers[first]);
    if (last > first) text += fmt::format("..{}", numbers[last]);
  }
  return text;
}

}  // namespace

PlanSummary::PlanSummary(const planner::PlannedCase& planned)
    : transfers_(planned.dispatch().transfers().size()),
      queues_(planned.program().queues.size()),
      signals_(planned.program().signals.size()) {
  const Dispatch& dispatch = planned.dispatch();
  std::map<std::size_t, NodeUse> uses;
  const auto use_of = [&uses](Device device) -> NodeUse& { return uses[device.node.value_or(0)]; };
  for (const auto& buffer : dispatch.buffers()) use_of(buffer.place.device).memory += buffer.bytes;
  for (const auto& queue : planned.program().queues) {
    ++use_of(queue.device).queues;
    ++engines_[queue.engine].queues;
  }
  for (TransferId id = 0; id < transfers_; ++id) {
    const Transfer& transfer = dispatch.transfers()[id];
    EngineUse& engine = engines_[dispatch.carrier(id).engine];
    ++engine.transfers;
    engine.bytes += moved_bytes(transfer);
    for (const auto& to : transfer.to) {
      const Device destination = dispatch.place_of(to).device;
      const Device source = transfer.from.empty() ? destination : dispatch.place_of(transfer.from.front()).device;
      if (source.node == destination.node) continue;
      use_of(source).sent += transfer.bytes;
      use_of(destination).received += transfer.bytes;
    }
  }
  for (const auto& [node, use] : uses) nodes_[use].push_back(node);
}

std::string PlanSummary::counts() const {
  return fmt::format("{}, {}, {}", counted(transfers_, "transfer"), counted(queues_, "queue"),
                     counted(signals_, "signal"));
}

std::vector<Grid> PlanSummary::grids() const {
  Grid engines = headed_grid({"engine", ">transfers", ">queues", ">moves"});
  for (const auto& [engine, use] : engines_)
    add_row(engines,
            {name_of(engine), std::to_string(use.transfers), std::to_string(use.queues), format_rough_size(use.bytes)});
  Grid nodes = headed_grid({"each of nodes", ">queues", ">memory", ">sends", ">receives"});
  for (const auto& [use, members] : nodes_) {
    add_row(nodes, {runs_of(members), std::to_string(use.queues), format_rough_size(use.memory),
                    format_rough_size(use.sent), format_rough_size(use.received)});
  }
  return {engines, nodes};
}

parser::Json PlanSummary::json() const {
  parser::Json object{{"transfers", transfers_}, {"queues", queues_}, {"signals", signals_}};
  for (const auto& [engine, use] : engines_)
    object["engines"][name_of(engine)] = {
        {"transfers", use.transfers}, {"queues", use.queues}, {"moved_bytes", use.bytes}};
  for (const auto& [use, members] : nodes_) {
    object["nodes"].push_back({{"nodes", members},
                               {"queues", use.queues},
                               {"memory_bytes", use.memory},
                               {"sent_bytes", use.sent},
                               {"received_bytes", use.received}});
  }
  return object;
}

}  // namespace xferlab::reporter
