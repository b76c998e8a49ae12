#include "planner/cases/bindings.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>
#include <optional>
#include <span>

#include "model/engine_rules.hpp"
#include "model/limits.hpp"
#include "parser/documents/values.hpp"
#include "planner/cases/arithmetic.hpp"
#include "planner/cases/placement.hpp"
#include "planner/cases/relations.hpp"

namespace xferlab::planner {
namespace {

enum class Unbound : std::uint8_t { reject, keep };

std::optional<std::string> value_of_name(std::string_view name, const Bindings& bindings) {
  const auto& names = bindings.names;
  const auto found =
      std::find_if(names.rbegin(), names.rend(), [name](const auto& pair) { return pair.first == name; });
  if (found != names.rend()) return found->second;
  return name == "n" && bindings.ranks != 0 ? std::optional(std::to_string(bindings.ranks)) : std::nullopt;
}

[[noreturn]] void reject_unbound(std::string_view name, const Bindings& bindings, const SourceLocation& where) {
  std::vector<std::string> known;
  for (const auto& binding : bindings) known.push_back("$" + binding.first);
  if (bindings.ranks != 0) known.emplace_back("$n");
  const std::string hint = name == "n" ? "; it is the number of ranks only in transfers and buffers that have ranks"
                                       : suggestion(fmt::format("${}", name), known);
  throw InputError(where, fmt::format("no 'each' binds ${}{}", name, hint));
}

std::int64_t calculate(std::string_view expression, const Bindings& bindings, const SourceLocation& where) {
  const auto number_of = [&](std::string_view name) {
    const auto value = value_of_name(name, bindings);
    if (!value) reject_unbound(name, bindings, where);
    std::int64_t number = 0;
    const char* const end = value->data() + value->size();
    if (const auto read = std::from_chars(value->data(), end, number); read.ec != std::errc{} || read.ptr != end) {
      throw InputError(where, fmt::format("cannot work out '{}': {} is '{}', which is not a whole number", expression,
                                          name, *value));
    }
    return number;
  };
  return evaluate(expression, number_of, where);
}

/// What "g.host" or the like stands for. Several are joined by '+'.
std::string related_text(std::string_view path, const Bindings& bindings, const SourceLocation& where) {
  const std::string_view name = path.substr(0, path.rfind('.'));
  const auto value = value_of_name(name, bindings);
  if (!value || bindings.topology == nullptr) reject_unbound(name, bindings, where);
  const Topology& topology = *bindings.topology;
  const Place place = located(parser::read_place(Node::scalar(*value, where)), topology);
  return fmt::format("{}", fmt::join(related_to(place, path.substr(name.size() + 1), topology, where), "+"));
}

std::string substitute_text(const Node& node, const Bindings& bindings, Unbound unbound) {
  if (unbound == Unbound::keep && bindings.names.empty() && bindings.ranks == 0) return node.text;
  std::string result;
  std::string_view rest = node.text;
  for (auto dollar = rest.find('$'); dollar != std::string_view::npos; dollar = rest.find('$')) {
    result += rest.substr(0, dollar);
    rest.remove_prefix(dollar);
    const bool braced = rest.starts_with("${");
    const std::size_t close = braced ? rest.find('}') : 0;
    if (close == std::string_view::npos) throw InputError(node.where, "this '${' has no '}'");
    const std::string_view inner = braced ? trim(rest.substr(2, close - 2)) : leading_word(rest.substr(1));
    const std::size_t length = (braced ? close : inner.size()) + 1;
    if (const auto value = value_of_name(inner, bindings)) {
      result += *value;
    } else if (braced && inner.substr(leading_word(inner).size()).starts_with('.') &&
               !to_unsigned(leading_word(inner))) {
      result += related_text(inner, bindings, node.where);
    } else if (braced && (leading_word(inner) != inner || to_unsigned(inner))) {
      result += std::to_string(calculate(inner, bindings, node.where));
    } else if (unbound == Unbound::keep) {
      result += rest.substr(0, length);
    } else {
      reject_unbound(inner, bindings, node.where);
    }
    rest.remove_prefix(length);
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

struct NumberRange {
  std::int64_t first = 0;
  std::int64_t count = 0;
};

/// Of `ranks` or "1..n-2", which is empty if it ends before it starts. Nothing for any other range.
std::optional<NumberRange> range_numbers(const Node& range, const Bindings& outer) {
  if (folded(range.text) == "ranks") {
    if (outer.ranks == 0) throw InputError(range.where, "'each' ranges over 'ranks' only in transfers");
    return NumberRange{0, static_cast<std::int64_t>(outer.ranks)};
  }
  const std::string text = substitute_text(range, outer, Unbound::reject);
  const std::size_t dots = text.find("..");
  if (dots == std::string::npos) return std::nullopt;
  const std::int64_t first = calculate(text.substr(0, dots), outer, range.where);
  return NumberRange{first,
                     std::max<std::int64_t>(0, calculate(text.substr(dots + 2), outer, range.where) - first + 1)};
}

/// One place of each kind that gpu0's data can go to, from the nearest to the farthest.
std::vector<std::string> tiers(const Topology& topology) {
  const Topology& own = topology.members().front();
  const auto here = topology.node_label(0);
  std::vector<Device> devices;
  if (own.gpus.size() > 1) devices.push_back({DeviceKind::gpu, 1, here});
  devices.push_back({DeviceKind::host, own.gpus.empty() ? 0 : own.gpus.front().nearest_host.value_or(0), here});
  if (topology.nodes.size() > 1)
    devices.push_back({topology.nodes[1].has_gpus() ? DeviceKind::gpu : DeviceKind::host, 0, 1});
  if (find_engine([&own](EngineKind one) { return one->reaches_disks && own.offers(one); }))
    devices.push_back({DeviceKind::disk, 0, here});
  std::vector<std::string> names;
  names.reserve(devices.size());
  for (const Device device : devices) names.push_back(to_string(device));
  return names;
}

std::vector<std::string> range_values(const Node& range, const Bindings& outer, const Topology& topology) {
  std::vector<std::string> values;
  if (const auto numbers = range_numbers(range, outer)) {
    for (std::int64_t i = 0; i < numbers->count; ++i) values.push_back(std::to_string(numbers->first + i));
    return values;
  }
  if (range.is_list()) {
    for (const auto& item : range.items) values.push_back(substitute(item, outer).text);
    return values;
  }
  if (range.text.starts_with("${")) {
    const std::string joined = substitute_text(range, outer, Unbound::reject);
    for (const auto value : split(joined, '+')) values.emplace_back(value);
    std::erase(values, "");
    return values;
  }
  const std::string word = folded(range.text);
  if (word == "rails") return rails(topology);
  if (word == "peer_sets") return peer_sets(range, topology.members().front());
  if (word == "tiers") return tiers(topology);
  if (word == "nodes") {
    for (std::size_t node = 0; node < topology.members().size(); ++node) values.push_back(node_name(node));
    return values;
  }
  const bool gpus = word == "gpus" || (word == "devices" && topology.has_gpus());
  const bool may_be_empty = word == "sockets" || word == "data_nics";
  const auto places = [&] {
    if (may_be_empty) return word == "sockets" ? sockets(topology) : data_nics(topology);
    return word == "nics" ? topology.all_nics() : topology.all_places(gpus ? DeviceKind::gpu : DeviceKind::host);
  };
  for (const Place& place : places()) {
    if (!outer.node || place.device.node == outer.node) values.push_back(to_string(place));
  }
  // With no GPU the name still stands for gpu0, so that the case is reported as unsupported and does not vanish.
  if (values.empty() && !may_be_empty)
    values.push_back(to_string(Device{gpus ? DeviceKind::gpu : DeviceKind::host, 0, outer.node}));
  return values;
}

/// Errs towards yes.
bool may_use(const Node& range, const std::string& name) {
  const bool computed = range.text.find('$') != std::string::npos || range.text.find("..") != std::string::npos;
  return (computed && range.text.find(name) != std::string::npos) ||
         std::ranges::any_of(range.items, [&name](const Node& item) { return may_use(item, name); });
}

/// An empty range counts as one value, since it takes time too.
double count_from(std::span<const EachName> names, Bindings& bindings, const Topology& topology) {
  constexpr double kMost = 2 * limits::kTransfers;  // since `distinct` leaves some out
  if (names.empty()) return 1;
  const auto& [name, range] = names.front();
  const auto later = names.subspan(1);
  const auto numbers = range_numbers(range, bindings);
  const auto words = numbers ? std::vector<std::string>{} : range_values(range, bindings, topology);
  const std::size_t size = numbers ? static_cast<std::size_t>(numbers->count) : words.size();
  const bool alike =
      std::ranges::none_of(later, [&](const EachName& one) { return may_use(one.range, names[0].name); });
  double count = 0;
  for (std::size_t i = 0; i < size; ++i) {
    bindings.names.emplace_back(name,
                                numbers ? std::to_string(numbers->first + static_cast<std::int64_t>(i)) : words[i]);
    count += count_from(later, bindings, topology);
    bindings.names.pop_back();
    if (alike) return count * static_cast<double>(size);
    if (count > kMost)
      throw InputError(range.where, fmt::format("'each' is over the limit of {} combinations", limits::kTransfers));
  }
  return std::max(count, 1.0);
}

}  // namespace

double combination_count(const Each& each, const Bindings& outer, const Topology& topology) {
  Bindings bindings = outer;
  bindings.topology = &topology;
  return count_from(each.names, bindings, topology);
}

std::vector<Bindings> combinations(const Each& each, const Bindings& outer, const Topology& topology) {
  std::vector<Bindings> result{outer};
  result.front().topology = &topology;
  for (const EachName& one : each.names) {
    const auto is_used = [&one](const EachName& other) { return may_use(one.range, other.name); };
    const bool varies = std::ranges::any_of(each.names, is_used);
    std::vector<std::string> values;
    std::vector<Bindings> extended;
    for (const auto& partial : result) {
      if (varies || values.empty()) values = range_values(one.range, partial, topology);
      for (const auto& value : values) {
        const auto has_value = [&value](const auto& pair) { return pair.second == value; };
        if (!each.distinct || std::ranges::none_of(partial, has_value))
          extended.emplace_back(partial).names.emplace_back(one.name, value);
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

Assignment substitute(Assignment assignment, const Bindings& bindings) {
  if (auto* node = std::get_if<Node>(&assignment.value)) *node = substitute(std::move(*node), bindings);
  return assignment;
}

std::size_t read_given_count(const Given<std::size_t>& count, const Bindings& bindings, std::size_t least) {
  const auto* node = std::get_if<Node>(&count);
  return node != nullptr ? parser::read_count(substitute(*node, bindings), least) : std::get<std::size_t>(count);
}

std::vector<std::string> names_of_places(const Bindings& bindings) {
  std::vector<std::string> names;
  for (const auto& [name, words] : bindings) {
    if (parser::starts_with_place(words)) names.push_back(name);
  }
  return names;
}

std::string substitute_name(const Node& node, const Bindings& bindings) {
  return substitute_text(node, bindings, Unbound::keep);
}

}  // namespace xferlab::planner
