#include "cases/bindings.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>

#include "model/limits.hpp"

namespace xferlab {
namespace {

enum class Unbound : std::uint8_t { reject, keep };

std::string substitute_text(const Node& node, const Bindings& bindings, Unbound unbound) {
  std::string result;
  std::string_view rest = node.text;
  for (auto dollar = rest.find('$'); dollar != std::string_view::npos; dollar = rest.find('$')) {
    result += rest.substr(0, dollar);
    rest.remove_prefix(dollar);
    const std::size_t first = rest.starts_with("${") ? 2 : 1;
    std::size_t end = first;
    while (end < rest.size() && (std::isalnum(static_cast<unsigned char>(rest[end])) != 0 || rest[end] == '_')) ++end;
    const std::string_view name = rest.substr(first, end - first);
    if (first == 2 && rest.substr(end).starts_with('}')) ++end;
    const auto found =
        std::find_if(bindings.rbegin(), bindings.rend(), [name](const auto& pair) { return pair.first == name; });
    if (found == bindings.rend() && unbound == Unbound::reject) {
      std::vector<std::string> known;
      known.reserve(bindings.size());
      for (const auto& binding : bindings) known.push_back("$" + binding.first);
      throw InputError(node.where, fmt::format("no 'each' binds ${}{}", name, suggestion(rest.substr(0, end), known)));
    }
    result += found == bindings.rend() ? rest.substr(0, end) : found->second;
    rest.remove_prefix(end);
  }
  return result.append(rest);
}

/// Every subset of the GPUs after gpu0, as "gpu1+gpu3".
std::vector<std::string> peer_sets(const Node& range, const Topology& topology) {
  constexpr std::size_t kMostGpus = 16;
  if (topology.gpus.size() > kMostGpus)
    throw InputError(range.where, fmt::format("peer_sets is over the limit of {} GPUs", kMostGpus));
  const std::size_t peers = std::max<std::size_t>(topology.gpus.size(), 2) - 1;
  std::vector<std::string> sets;
  for (std::size_t mask = 1; mask < std::size_t{1} << peers; ++mask) {
    std::string& text = sets.emplace_back();
    for (std::size_t peer = 0; peer < peers; ++peer) {
      if ((mask >> peer & 1U) != 0) text += fmt::format("{}gpu{}", text.empty() ? "" : "+", peer + 1);
    }
  }
  return sets;
}

std::vector<std::string> range_values(const Node& range, const Bindings& outer, const Topology& topology) {
  std::vector<std::string> values;
  if (range.is_list()) {
    for (const auto& item : range.items) values.push_back(substitute(item, outer).text);
    return values;
  }
  const std::string word = folded(range.text);
  if (word == "peer_sets") return peer_sets(range, topology.members().front());
  if (word == "nodes") {
    for (std::size_t node = 0; node < topology.members().size(); ++node) values.push_back(node_name(node));
    return values;
  }
  const bool gpus = word == "gpus" || (word == "devices" && topology.has_gpus());
  for (const auto& place :
       word == "nics" ? topology.all_nics() : topology.all_places(gpus ? DeviceKind::gpu : DeviceKind::host))
    values.push_back(to_string(place));
  // With no GPU the name still stands for gpu0, so that the case is reported as unsupported and does not vanish.
  if (values.empty()) values.push_back(to_string(gpus ? gpu(0) : host(0)));
  return values;
}

}  // namespace

double combination_count(const Each& each, const Bindings& outer, const Topology& topology) {
  double count = 1;
  for (const auto& name : each.names) count *= static_cast<double>(range_values(name.range, outer, topology).size());
  return count;
}

std::vector<Bindings> combinations(const Each& each, const Bindings& outer, const Topology& topology) {
  std::vector<Bindings> result{outer};
  for (const auto& [name, range] : each.names) {
    const auto values = range_values(range, outer, topology);
    std::vector<Bindings> extended;
    for (const auto& partial : result) {
      for (const auto& value : values) {
        if (each.distinct && std::ranges::find(partial, value, &Bindings::value_type::second) != partial.end())
          continue;
        extended.push_back(partial);
        extended.back().emplace_back(name, value);
      }
    }
    result = std::move(extended);
  }
  return result;
}

Node substitute(Node node, const Bindings& bindings) {
  node.text = substitute_text(node, bindings, Unbound::reject);
  for (auto& item : node.items) item = substitute(std::move(item), bindings);
  return node;
}

std::string substitute_name(const Node& node, const Bindings& bindings) {
  return substitute_text(node, bindings, Unbound::keep);
}

}  // namespace xferlab
