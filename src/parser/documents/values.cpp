#include "parser/documents/values.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "model/results.hpp"

namespace xferlab::parser {
namespace {

constexpr std::string_view kDigits = "0123456789";

struct Quantity {
  double number;
  std::string unit;
};

/// "1.5 MiB" as 1.5 and "mib".
Quantity read_quantity(const Node& node, std::string_view what) {
  std::string text = lower_case(trim(read_text(node, what)));
  if (text.find(',') != std::string::npos) {
    throw InputError(node.where, fmt::format("the comma in '{}' is ambiguous; write a decimal point, no thousands "
                                             "separator, and a list as [a, b]",
                                             node.text));
  }
  std::erase(text, '_');
  if (text.starts_with('+')) text.erase(0, 1);
  if (text.starts_with("0x")) {
    if (const auto value = to_unsigned(std::string_view(text).substr(2), 16)) return {static_cast<double>(*value), ""};
  }
  const auto last_digit = text.find_last_of(kDigits);
  const std::size_t end = last_digit == std::string::npos ? 0 : last_digit + 1;
  const auto number = to_double(std::string_view(text).substr(0, end));
  if (!number) throw InputError(node.where, fmt::format("expected {}, not '{}'", what, node.text));
  if (*number < 0) throw InputError(node.where, fmt::format("'{}' is negative; expected {}", node.text, what));
  return {*number, std::string(trim(std::string_view(text).substr(end)))};
}

std::optional<Bytes> size_unit(const std::string& unit) {
  if (unit.empty() || unit == "b" || unit == "byte" || unit == "bytes") return 1;
  const auto power = std::string_view("kmgt").find(unit.front());
  const std::string_view tail = std::string_view(unit).substr(1);
  if (power == std::string_view::npos || !(tail.empty() || tail == "b" || tail == "i" || tail == "ib")) return {};
  return kKiB << (10 * power);
}

std::optional<std::uint64_t> number_after(std::string_view prefix, std::string_view word) {
  return word.starts_with(prefix) ? to_unsigned(word.substr(prefix.size())) : std::nullopt;
}

/// "gpu0", "host1", "disk0" or "nic2", perhaps after "node3/".
std::optional<Place> to_place(std::string_view text) {
  std::string word = lower_case(trim(text));
  Place place;
  if (const auto slash = word.find('/'); slash != std::string::npos) {
    place.device.node = number_after("node", std::string_view(word).substr(0, slash));
    if (!place.device.node) return std::nullopt;
    word.erase(0, slash + 1);
  }
  place.nic = number_after("nic", word);
  if (place.nic) return place;
  if (word.starts_with("gpu")) place.device.kind = DeviceKind::gpu;
  if (word.starts_with("disk")) place.device.kind = DeviceKind::disk;
  const auto index = number_after(name_of(place.device.kind), word);
  place.device.index = index.value_or(0);
  return index ? std::optional(place) : std::nullopt;
}

[[noreturn]] void reject_device(const Node& node, const std::string& text) {
  if (text.find('/') != std::string::npos || folded(text).starts_with("node"))
    throw InputError(node.where, fmt::format("unknown device '{}'; one on a node is written like node1/gpu0", text));
  const auto digits = text.find_first_of(kDigits);
  const std::string number = digits == std::string::npos ? "0" : text.substr(digits);
  const bool means_host = folded(text).starts_with("cpu") || folded(text).starts_with("numa");
  const std::string hint = suggestion(means_host ? "host" + number : text, {"gpu" + number, "host" + number});
  throw InputError(node.where, fmt::format("unknown device '{}'{}", text, hint));
}

Node piece_of(const Node& node, std::string_view text) { return Node::scalar(std::string(trim(text)), node.where); }

std::size_t read_rank_count(const Node& node, std::size_t least) {
  const std::size_t count = read_count(node, least, std::numeric_limits<std::uint32_t>::max());
  if (count > limits::kRanks) {
    throw InputError(node.where, fmt::format("{} ranks are over the limit of {}", count, limits::kRanks));
  }
  return count;
}

/// One place, "8@gpu0", or ranges as in "node0..3/gpu0..7".
void append_ranks(const Node& node, std::vector<Place>& places) {
  const std::string_view text = read_text(node, "a place such as gpu0");
  if (const auto dots = text.find(".."); dots != std::string_view::npos) {
    const std::size_t begin = text.substr(0, dots).find_last_not_of(kDigits) + 1;
    const std::size_t end = std::min(text.size(), text.find_first_not_of(kDigits, dots + 2));
    const std::size_t first = read_count(piece_of(node, text.substr(begin, dots - begin)), 0);
    const std::size_t last = read_count(piece_of(node, text.substr(dots + 2, end - dots - 2)), first);
    if (std::ranges::count(text, '.') > 4) reject_device(node, node.text);
    for (std::size_t i = first; i <= last; ++i)
      append_ranks(piece_of(node, fmt::format("{}{}{}", text.substr(0, begin), i, text.substr(end))), places);
  } else if (const auto at = text.find('@'); at == std::string_view::npos) {
    places.push_back(read_place(node));
  } else {
    const std::size_t count = read_rank_count(piece_of(node, text.substr(0, at)), 1);
    places.insert(places.end(), count, read_place(piece_of(node, text.substr(at + 1))));
  }
  if (places.size() > limits::kRanks)
    throw InputError(node.where, fmt::format("the ranks are over the limit of {}", limits::kRanks));
}

/// "1GiB" or "1GiB x4", as the size and the factor from one size to the next.
std::pair<Bytes, std::size_t> read_range_end(const Node& node, std::string_view text) {
  constexpr std::size_t kLargestFactor = 4096;  // so that no size overflows
  const std::size_t times = text.find_first_of("xX", lower_case(text).starts_with("0x") ? 2 : 0);
  const Bytes last = read_bytes(piece_of(node, text.substr(0, times)));
  if (times == std::string_view::npos) return {last, 2};
  const std::uint64_t factor = to_unsigned(trim(text.substr(times + 1))).value_or(0);
  if (factor < 2 || factor > kLargestFactor) {
    throw InputError(node.where, fmt::format("the step of a range of sizes is a whole factor from 2 to {}, as in "
                                             "1KiB..1GiB x4, and not '{}'",
                                             kLargestFactor, text.substr(times)));
  }
  return {last, factor};
}

}  // namespace

const std::string& read_text(const Node& node, std::string_view what) {
  if (node.is_scalar()) return node.text;
  if (node.is_null()) throw InputError(node.where, fmt::format("the value is missing; expected {}", what));
  throw InputError(node.where, fmt::format("expected {}, not a {}", what, node.is_list() ? "list" : "map"));
}

bool read_bool(const Node& node) {
  const std::string word = folded(read_text(node, "true or false"));
  if (word == "true" || word == "yes" || word == "y" || word == "on" || word == "1") return true;
  if (word == "false" || word == "no" || word == "n" || word == "off" || word == "0") return false;
  throw InputError(node.where,
                   fmt::format("'{}' is not a truth value{}", node.text, suggestion(word, {"true", "false"})));
}

std::size_t read_count(const Node& node, std::size_t least, std::size_t most) {
  const auto [number, unit] = read_quantity(node, "a whole number");
  if (!unit.empty() || number != std::floor(number)) {
    throw InputError(node.where, fmt::format("expected a whole number, not '{}'", node.text));
  }
  if (number < static_cast<double>(least)) {
    throw InputError(node.where, fmt::format("{} is too small; the least is {}", node.text, least));
  }
  if (number > static_cast<double>(most)) {
    throw InputError(node.where, fmt::format("{} is over the limit of {}", node.text, most));
  }
  return static_cast<std::size_t>(number);
}

double read_number(const Node& node) {
  const auto [number, unit] = read_quantity(node, "a number");
  if (unit == "%") return number / 100;
  if (!unit.empty()) throw InputError(node.where, fmt::format("expected a number, not '{}'", node.text));
  return number;
}

Bytes read_bytes(const Node& node) {
  const auto [number, unit] = read_quantity(node, "a size such as 64MiB");
  const auto scale = size_unit(unit);
  if (!scale) {
    throw InputError(node.where, fmt::format("unknown unit in the size '{}'{}", node.text,
                                             suggestion(unit, {"B", "KiB", "MiB", "GiB", "TiB"})));
  }
  const double bytes = number * static_cast<double>(*scale);
  if (bytes > static_cast<double>(limits::kSize)) {
    throw InputError(node.where,
                     fmt::format("the size {} is over the limit of {}", node.text, format_size(limits::kSize)));
  }
  if (bytes != std::floor(bytes)) {
    throw InputError(node.where, fmt::format("{} is not a whole number of bytes; {:.0f} is near", node.text, bytes));
  }
  return static_cast<Bytes>(bytes);
}

Micros read_moment(const Node& node) {
  static const std::map<std::string, double> kUnits{{"ns", 1e-3}, {"us", 1},     {"µs", 1},    {"ms", 1e3},
                                                    {"s", 1e6},   {"sec", 1e6},  {"min", 6e7}, {"m", 6e7},
                                                    {"h", 3.6e9}, {"d", 8.64e10}};
  const auto [number, unit] = read_quantity(node, "a time such as 500ms or 10s");
  if (number == 0 && unit.empty()) return {};
  const auto scale = kUnits.find(unit);
  if (scale == kUnits.end()) {
    throw InputError(node.where, fmt::format("the time '{}' needs a unit: us, ms, s, min, h or d", node.text));
  }
  const Micros duration(number * scale->second);
  if (duration > std::chrono::days(30)) throw InputError(node.where, "a time must be within the limit of 30 days");
  return duration;
}

Micros read_duration(const Node& node) {
  const Micros duration = read_moment(node);
  if (duration == Micros(0)) throw InputError(node.where, "a time must be above zero");
  return duration;
}

Device read_device(const Node& node) {
  const std::string& text = read_text(node, "a device such as gpu0 or host0");
  const auto place = to_place(text);
  if (!place) reject_device(node, text);
  if (place->nic) throw InputError(node.where, "a NIC is a place, not a device; to choose one, set 'engine_id'");
  if (place->device.is_disk()) throw InputError(node.where, "a disk only holds data; expected a GPU or a host");
  return place->device;
}

Place read_place(const Node& node) {
  const std::string_view text = read_text(node, "a place such as gpu0 or host0");
  const auto colon = text.find(':');
  const auto found = to_place(text.substr(0, colon));
  if (!found) reject_device(node, std::string(trim(text.substr(0, colon))));
  Place place = *found;
  if (colon == std::string_view::npos) return place;
  const Node kind = piece_of(node, text.substr(colon + 1));
  place.memory = read_keyword<MemoryKind>(kind, "kind of memory");
  if (folded(kind.text) == kMappedWord) place.backing = Backing::file;
  if (!kind_exists_on(place.memory, place.device.kind)) {
    throw InputError(node.where, fmt::format("{} memory does not exist on a {}", lower_case(kind.text),
                                             place.device.is_gpu() ? "GPU" : name_of(place.device.kind)));
  }
  return place;
}

Ranks read_ranks(const Node& node) {
  constexpr std::string_view kForms = "all, hosts, nics, a count, a list of places or 8@gpu0";
  Ranks ranks;
  std::vector<Place> places;
  if (node.is_list()) {
    for (const auto& item : node.items) append_ranks(item, places);
  } else if (const auto among = keyword_value<Ranks::Among>(read_text(node, kForms))) {
    ranks.among = *among;
    return ranks;
  } else if (node.text.find_first_of("@/") != std::string::npos || starts_with_place(node.text)) {
    append_ranks(node, places);
  } else if (node.text.find_first_of(kDigits) != std::string::npos) {
    ranks.count = read_rank_count(node, 0);
  } else {
    throw InputError(node.where, fmt::format("ranks are {}, not '{}'", kForms, node.text));
  }
  ranks.places = PlaceList(std::move(places));
  const std::size_t count = ranks.count.value_or(ranks.places.size());
  if (count == 0) throw InputError(node.where, "a pattern needs at least 2 ranks");
  if (count == 1) ranks.lone = node.where;
  return ranks;
}

void read_version(const Node& node) {
  const std::size_t version = read_count(node, 1);
  if (version > kFormatVersion) {
    throw InputError(node.where,
                     fmt::format("this file has format version {}, and this xferlab reads up to version {}; "
                                 "use a newer xferlab",
                                 version, kFormatVersion));
  }
}

std::vector<Node> read_list(const Node& node) {
  if (node.is_null()) return {};
  return node.is_list() ? node.items : std::vector{node};
}

bool looks_like_place(std::string_view text) { return to_place(text.substr(0, text.find(':'))).has_value(); }

bool starts_with_place(std::string_view text) {
  return text.starts_with("node") || looks_like_place(text.substr(0, text.find_first_of(".+")));
}

std::optional<std::vector<Node>> expand_size_range(const Node& node) {
  const std::string_view text = node.text;
  const auto dots = text.find("..");
  if (dots == std::string_view::npos) return std::nullopt;
  const Bytes first = read_bytes(piece_of(node, text.substr(0, dots)));
  const auto [last, factor] = read_range_end(node, trim(text.substr(dots + 2)));
  if (first == 0 || first > last) {
    throw InputError(node.where, "a range of sizes doubles upwards from above zero, as in 1KiB..1GiB");
  }
  std::vector<Node> sizes;
  for (Bytes size = first; size <= last; size *= factor) sizes.push_back(piece_of(node, format_size(size)));
  return sizes;
}

}  // namespace xferlab::parser
