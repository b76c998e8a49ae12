#include "model/plan.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

namespace xferlab {
namespace {

std::string route(const Plan& plan, const std::vector<Span>& from, const std::vector<Span>& to, bool exchange) {
  return fmt::format("{} {} {}", describe_places(plan, from), exchange ? "<->" : "->", describe_places(plan, to));
}

}  // namespace

std::set<Device> working_devices(const Plan& plan) {
  std::set<Device> devices;
  for (const auto& queue : plan.queues) devices.insert(queue.device);
  return devices;
}

std::vector<const Queue*> served_queues(const Plan& plan, EngineKind engine) {
  std::vector<const Queue*> served;
  const auto add = [&](const std::vector<Queue>& queues) {
    for (const auto& queue : queues) {
      if (queue.engine == engine && queue.far && (!plan.share || queue.far->node == plan.share->node))
        served.push_back(&queue);
    }
  };
  add(plan.queues);
  if (plan.share) add(plan.share->served);
  return served;
}

Bytes moved_bytes(const Transfer& transfer) {
  const std::size_t ends = transfer.to.empty() ? transfer.from.size() : transfer.to.size();
  return transfer.bytes * (transfer.exchange ? 2 : ends);
}

Bytes moved_bytes(const Plan& plan) {
  Bytes total = 0;
  for (const auto& transfer : plan.transfers) total += moved_bytes(transfer);
  return total;
}

std::string describe_places(const Plan& plan, const std::vector<Span>& spans) {
  std::string text;
  for (const auto& span : spans) text += (text.empty() ? "" : "+") + to_string(plan.place_of(span));
  return text.empty() ? "none" : text;
}

std::string span_text(const Plan& plan, const Span& span) {
  const std::string& name = plan.buffers[span.buffer].name;
  return span.offset == 0 ? name : name + "+" + format_size(span.offset);
}

std::string describe_command(const Plan& plan, const Command& command) {
  if (command.op == Op::barrier) return name_of(command.op);
  if (!command.moves_data())
    return fmt::format("{} {} s{}", name_of(command.op), name_of(plan.signals[command.signal].role), command.signal);
  const auto listed = [&plan](const std::vector<Span>& spans) {
    std::string text;
    for (const auto& span : spans) text += (text.empty() ? "" : ", ") + span_text(plan, span);
    return text.empty() ? "none" : text;
  };
  return fmt::format("{} {} {} {} {}", name_of(command.op), format_size(command.bytes), listed(command.from),
                     command.op == Op::swap ? "<->" : "->", listed(command.to));
}

std::string describe_transfer(const Plan& plan, TransferId id) {
  const Transfer& transfer = plan.transfers[id];
  return fmt::format("transfer '{}' ({})", transfer.name, route(plan, transfer.from, transfer.to, transfer.exchange));
}

std::string describe_queue(const Plan& plan, QueueId id) {
  constexpr std::size_t kMostRoutes = 8;
  const Queue& queue = plan.queues[id];
  std::vector<std::string> routes;
  for (const auto& command : queue.commands) {
    if (!command.moves_data()) continue;
    std::string text = route(plan, command.from, command.to, command.op == Op::swap);
    if (std::ranges::find(routes, text) != routes.end()) continue;
    if (routes.size() == kMostRoutes) {
      routes.emplace_back("...");
      break;
    }
    routes.push_back(std::move(text));
  }
  const std::string number = queue.engine_id ? fmt::format(" {}", *queue.engine_id) : "";
  return fmt::format("queue {} ({} engine{} of {}: {})", queue_number(plan, id), name_of(queue.engine), number,
                     to_string(queue.device), fmt::join(routes, ", "));
}

}  // namespace xferlab
