#include "runner/tuning_space.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "parser/keys.hpp"

namespace xferlab {
namespace {

using Values = std::vector<std::string>;

std::vector<Layer> times(const std::vector<Layer>& choices, const std::string& key, const Values& values) {
  std::vector<Layer> product;
  for (const auto& choice : choices) {
    for (const auto& value : values) product.push_back(overlay(choice, {{key, Node::scalar(value)}}));
  }
  return product;
}

/// Ways that cut the longest queue into 2, 3, 4, 8, ... nearly equal queues.
Values ways_to_try(const Plan& plan) {
  std::size_t longest = 0;
  for (const auto& queue : plan.queues) {
    longest = std::max(longest, static_cast<std::size_t>(std::ranges::count_if(queue.commands, &Command::moves_data)));
  }
  std::set<std::size_t> ways;
  for (std::size_t queues = 2; queues < longest; queues = queues < 4 ? queues + 1 : 2 * queues)
    ways.insert(divide_up(longest, queues));
  Values values;
  for (const std::size_t count : ways) values.push_back(std::to_string(count));
  return values;
}

Values workers_to_try(const Queue& queue, const Topology& topology) {
  Values values;
  if (queue.engine == EngineKind::cpu) {
    const std::size_t cores = topology.node_of(queue.device).hosts[queue.device.index].cores;
    for (std::size_t workers = 2; workers < 2 * cores; workers *= 2)
      values.push_back(std::to_string(std::min(workers, cores)));
  } else if (queue.engine == EngineKind::kernel || queue.engine == EngineKind::tdm) {
    values = {"1", "4", "16", "64", std::to_string(topology.gpu_info(queue.device).compute_units)};
  } else if (queue.engine == EngineKind::nic) {
    values = {"2", "4", "8"};
  }
  return values;
}

}  // namespace

bool is_tuned_key(std::string_view key) {
  return key == "executor" || key == "engine" || key == "prelaunch" || key == "ways" || key == "workers" ||
         key == "multi_signal" || key == "sync" || key == "threads" || key == "unroll" || key == "hints" ||
         key == "queues";
}

std::vector<Layer> base_choices(const Topology& topology, const Layer& pinned) {
  Values engines;
  for (const auto& keyword : keywords(EngineKind{})) {
    // On one machine a NIC is no way to copy that anyone would choose. Between nodes, `auto` mixes engines.
    const bool worth_trying = topology.nodes.empty()
                                  ? !crosses_nodes(keyword.value) && topology.offers(keyword.value)
                                  : keyword.value == EngineKind::automatic || topology.offers(keyword.value);
    if (worth_trying) engines.emplace_back(keyword.word);
  }
  std::vector<Layer> choices{{}};
  for (const auto& [key, values] :
       {std::pair<std::string, Values>{"executor", {"parallel", "broadcast", "b2b", "swap"}},
        {"engine", engines},
        {"prelaunch", {"false", "true"}}}) {
    const Assignment* own = find_assignment(pinned, key);
    Values allowed = own == nullptr ? values : Values{};
    if (own != nullptr) {
      for (const auto& value : sweep_values(*find_key(key), own->value)) allowed.push_back(value.text);
    }
    choices = times(choices, key, allowed);
  }
  return choices;
}

std::vector<Layer> knob_choices(const Layer& base, const Plan& plan, const Topology& topology, const Layer& pinned) {
  const Queue& queue = plan.queues.front();
  Values syncs;
  for (const SyncKind sync : topology.engines_of(queue.device).at(queue.engine).syncs) {
    if (sync != queue.sync) syncs.push_back(name_of(sync));
  }
  const auto only_if = [](bool applies, const Values& values) { return applies ? values : Values{}; };
  const bool vectors = queue.engine == EngineKind::kernel && plan.knobs.protocol == Protocol::plain;
  const bool dealt = plan.transfers.front().carrier.queues.has_value();
  std::vector<Layer> choices;
  for (const auto& [key, values] :
       {std::pair<std::string, Values>{"ways", only_if(!dealt, ways_to_try(plan))},
        {"queues", only_if(dealt, {"2", "4", "8"})},
        {"threads",
         only_if(queue.engine == EngineKind::kernel || queue.engine == EngineKind::tdm, {"128", "256", "512", "1024"})},
        {"unroll", only_if(vectors, {"1", "2", "4", "8"})},
        {"hints", only_if(vectors || queue.engine == EngineKind::cpu, {"none", "streaming"})},
        {"workers", workers_to_try(queue, topology)},
        {"multi_signal", {"true"}},
        {"sync", syncs},
        {"by", {"destination"}}}) {
    if (find_assignment(pinned, key) != nullptr) continue;
    for (auto& choice : times({base}, key, values)) choices.push_back(std::move(choice));
  }
  return choices;
}

std::string choice_label(const Layer& choice) {
  std::string label;
  for (const auto& [key, value] : choice) label += fmt::format("{}{}={}", label.empty() ? "" : " ", key, value.text);
  return label;
}

}  // namespace xferlab
