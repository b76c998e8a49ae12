#include "parser/keys.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "parser/engine_map.hpp"
#include "parser/map_reader.hpp"
#include "parser/values.hpp"

namespace xferlab {
namespace {

bool is_auto(const Node& node) { return node.is_scalar() && folded(node.text) == "auto"; }

Value show_number(std::uint64_t number) { return number; }
Value show_flag(bool flag) { return flag; }
Value show_doer(const Doer& doer) { return to_string(doer); }
Value show_time(Micros time) { return format_duration(time); }

Value show_ranks(const Ranks& ranks) {
  if (ranks.count) return *ranks.count;
  return ranks.places.empty() ? std::string("all") : to_string(ranks.places);
}

Value show_numbers(const std::vector<std::size_t>& numbers) {
  if (numbers.empty()) return std::string("auto");
  if (numbers.size() == 1) return numbers.front();
  return fmt::format("[{}]", fmt::join(numbers, ", "));
}

Value show_engine_map(const EngineMap& map) {
  if (map.file) return map.file->name;
  std::map<std::size_t, std::vector<std::string>> peers;
  for (const auto& [pair, engine] : map.engines)
    peers[pair.first].push_back(fmt::format("gpu{}: {}", pair.second, engine));
  std::vector<std::string> entries;
  entries.reserve(peers.size());
  for (const auto& [gpu, own] : peers) entries.push_back(fmt::format("gpu{}: {{{}}}", gpu, fmt::join(own, ", ")));
  return entries.empty() ? "auto" : fmt::format("{{{}}}", fmt::join(entries, ", "));
}

Value show_fit(const Fit& fit) {
  if (fit.host_limit) return fmt::format("{{host: {}}}", format_size(*fit.host_limit));
  return fit.enabled;
}

Bytes read_size(const Node& node) {
  const Bytes size = read_bytes(node);
  if (size == 0) throw InputError(node.where, "a size must be at least 1 byte");
  return size;
}

std::size_t read_from_zero(const Node& node) { return read_count(node, 0); }
std::size_t read_from_one(const Node& node) { return read_count(node, 1); }

std::size_t read_laps(const Node& node) { return read_count(node, 1, limits::kTransfers / 2); }

std::vector<std::size_t> read_numbers(const Node& node) {
  if (is_auto(node)) return {};
  if (!node.is_list()) return {read_from_zero(node)};
  std::vector<std::size_t> numbers;
  numbers.reserve(node.items.size());
  for (const auto& item : node.items) numbers.push_back(read_from_zero(item));
  return numbers;
}

Doer read_doer(const Node& node) {
  if (const auto side = keyword_value<Side>(node.text)) return *side;
  return read_device(node);
}

Fit read_fit(const Node& node) {
  if (!node.is_map()) return {read_bool(node), std::nullopt};
  MapReader map(node, "'fit'");
  const Bytes limit = read_size(map.need("host"));
  map.finish();
  return {true, limit};
}

std::vector<Bound> read_bounds(const Node& node) {
  std::vector<Bound> bounds;
  if (node.is_scalar() && folded(node.text) == "none") return bounds;
  MapReader map(node, "'expect'");
  for (const auto& keyword : keywords(Metric{})) {
    for (const bool is_floor : {true, false}) {
      if (const Node* limit = map.find(Bound{keyword.value, is_floor}.key()))
        bounds.push_back({keyword.value, is_floor, read_number(*limit)});
    }
  }
  map.finish();
  return bounds;
}

Value show_bounds(const std::vector<Bound>& bounds) {
  std::vector<std::string> entries;
  entries.reserve(bounds.size());
  for (const auto& bound : bounds) entries.push_back(fmt::format("{}: {}", bound.key(), bound.limit));
  return entries.empty() ? "none" : fmt::format("{{{}}}", fmt::join(entries, ", "));
}

struct About {
  std::string_view name;
  KeyScope scope;
  std::string_view default_value;
  std::string_view help;
};

template <class T, class Read, class Show>
Key key(const About& about, KeyType type, T Settings::* member, Read read, Show show) {
  return {about.name,
          type,
          about.scope,
          about.default_value,
          about.help,
          {},
          [member, read](const Node& node, Settings& settings) { settings.*member = read(node); },
          [member, show](const Settings& settings) -> Value { return show(settings.*member); }};
}

/// A key that also takes "auto".
template <class T, class Read, class Show>
Key auto_key(const About& about, KeyType type, std::optional<T> Settings::* member, Read read, Show show) {
  return key(
      about, type, member, [read](const Node& node) { return is_auto(node) ? std::optional<T>() : read(node); },
      [show](const std::optional<T>& value) { return value ? show(*value) : Value(std::string("auto")); });
}

template <class Enum>
Key keyword_key(const About& about, Enum Settings::* member) {
  Key result = key(
      about, KeyType::keyword, member, [name = about.name](const Node& node) { return read_keyword<Enum>(node, name); },
      name_of<Enum>);
  result.words = all_words<Enum>();
  return result;
}

Key flag_key(const About& about, bool Settings::* member) {
  return key(about, KeyType::flag, member, read_bool, show_flag);
}

std::vector<Key> make_keys() {
  using enum KeyScope;
  using S = Settings;
  return {
      keyword_key({"pattern", test, "none", "a collective that expands to transfers"}, &S::pattern),
      key({"ranks", test, "all", "who takes part in a pattern: all, a count, [gpu0, gpu4] or 8@gpu0"}, KeyType::ranks,
          &S::ranks, read_ranks, show_ranks),
      key({"root", test, "0", "the rank at the centre of broadcast, gather and scatter"}, KeyType::count, &S::root,
          read_from_zero, show_number),
      flag_key({"bidirectional", test, "false", "p2p: run both directions of a pair at once"}, &S::bidirectional),
      key({"stride", test, "1", "ring: rank i sends to rank i + stride"}, KeyType::count, &S::stride, read_from_one,
          show_number),
      key({"laps", test, "100", "ping-pong: round trips in a run"}, KeyType::count, &S::laps, read_laps, show_number),
      key({"seed", test, "1", "random: which set of transfers"}, KeyType::count, &S::seed, read_from_zero, show_number),
      key({"size", transfer, "64MiB", "bytes of a transfer, or of one rank's whole buffer; 1KiB..1GiB doubles"},
          KeyType::size, &S::size, read_size, show_number),
      key({"from_offset", transfer, "0", "bytes skipped at the start of each source"}, KeyType::offset, &S::from_offset,
          read_bytes, show_number),
      key({"to_offset", transfer, "0", "bytes skipped at the start of each destination"}, KeyType::offset,
          &S::to_offset, read_bytes, show_number),
      keyword_key({"algorithm", test, "direct", "how a pattern routes its data"}, &S::algorithm),
      keyword_key({"engine", transfer, "auto", "what carries commands out"}, &S::engine),
      keyword_key(
          {"executor", transfer, "auto", "how transfers become commands; auto is parallel, or swap for an exchange"},
          &S::executor),
      key({"by", transfer, "auto",
           "who works: a device, source or destination; auto is the source GPU, else the destination GPU"},
          KeyType::device, &S::by, read_doer, show_doer),
      key({"engine_id", transfer, "auto", "the copy engine's number; a device's queues take a list's numbers in turn"},
          KeyType::numbers, &S::engine_id, read_numbers, show_numbers),
      auto_key({"workers", transfer, "auto", "threads (cpu) or blocks (kernel) of each queue"}, KeyType::count,
               &S::workers, read_from_one, show_number),
      auto_key({"ways", transfer, "auto", "copies on each b2b queue; auto is all of a rank's"}, KeyType::count,
               &S::ways, read_from_one, show_number),
      keyword_key({"sync", transfer, "auto", "how a queue writes a signal"}, &S::sync),
      key({"engine_map", test, "auto", "the SDMA engine for each peer: a DMA-Latte CSV file, or {gpu0: {gpu1: 4}}"},
          KeyType::engine_map, &S::engine_map, read_engine_map, show_engine_map),
      keyword_key(
          {"probe", test, "none", "an unusual packet or an open question for engine sdma; see the selftest preset"},
          &S::probe),
      flag_key({"phases", test, "false", "also split one queue's time into control, schedule, copy and sync"},
               &S::phases),
      flag_key({"per_transfer", test, "false", "also record when each transfer finishes"}, &S::per_transfer),
      flag_key({"prelaunch", test, "false", "queue everything behind a gate, and time from the trigger"},
               &S::prelaunch),
      flag_key({"multi_signal", test, "false", "with prelaunch, a gate for each queue instead of one for all"},
               &S::multi_signal),
      key({"iterations", test, "20", "timed runs in a round"}, KeyType::count, &S::iterations, read_from_one,
          show_number),
      key({"warmup", test, "5", "untimed runs before them"}, KeyType::count, &S::warmup, read_from_zero, show_number),
      key({"rounds", test, "3", "rounds, each with fresh buffers and queues"}, KeyType::count, &S::rounds,
          read_from_one, show_number),
      key({"timeout", test, "10s", "the deadline of any wait"}, KeyType::time, &S::timeout, read_duration, show_time),
      key({"fit", test, "false", "drop the sizes too large for this machine; {host: 256MiB} also caps host memory"},
          KeyType::fit, &S::fit, read_fit, show_fit),
      key({"expect", test, "none",
           "floors and ceilings, such as {min_gb_per_s: 40, max_time_us: 10, min_of_peers: 0.9}"},
          KeyType::expect, &S::expect, read_bounds, show_bounds),
  };
}

/// [gpu0, gpu1] is one set of ranks. [2, 4], [2@gpu0, 4@gpu0] and [[gpu0, gpu1], all] sweep.
bool sweeps_ranks(const Node& list) {
  return std::ranges::any_of(list.items, &Node::is_list) || std::ranges::none_of(list.items, [](const Node& item) {
           return looks_like_place(item.text) || item.text.starts_with('$');
         });
}

bool sweeps(const Key& key, const Node& value) {
  if (!value.is_list() || key.type == KeyType::fit || key.type == KeyType::expect) return false;
  if (key.type == KeyType::ranks) return sweeps_ranks(value);
  return key.type != KeyType::numbers || std::ranges::any_of(value.items, &Node::is_list);
}

}  // namespace

std::span<const Key> all_keys() {
  static const std::vector<Key> kKeys = make_keys();
  return kKeys;
}

std::span<const StructureKey> structure_keys() {
  static constexpr auto kKeys = std::to_array<StructureKey>({
      {"tests", "top", "the list of tests"},
      {"defaults", "top", "settings for every test"},
      {"extends", "top", "a preset or a file whose tests are inherited"},
      {"name", "test, transfer", "for reports, --only and 'after'"},
      {"transfers", "test", "a list of transfers that run at once; instead of 'pattern'"},
      {"buffers", "test", "named buffers, as in {bounce: {at: host0, chunks: 2}}"},
      {"variants", "test", "named sets of settings, each a case"},
      {"baseline", "test", "the variant that speed-ups are relative to"},
      {"by_size", "test", "settings by size, as in [{up_to: 64KiB, executor: b2b}, {executor: parallel}]"},
      {"requires", "test", "skip the test unless the machine has this, as in {gpus: 2}"},
      {"each", "test, transfer", "names over gpus, hosts, devices, peer_sets or a list, as in {g: gpus}; used as $g"},
      {"distinct", "test, transfer", "leave out combinations of 'each' with two equal values"},
      {"from", "transfer", "gpu0, host0:pageable, bounce, bounce.1, bounce+4KiB, or a list to sum"},
      {"to", "transfer", "the same; a list gets a copy each"},
      {"exchange", "transfer", "two ends that trade contents; instead of 'from' and 'to'"},
      {"after", "transfer", "the transfers that must finish first"},
      {"group", "transfer", "a number; different groups never share a queue"},
  });
  return kKeys;
}

const std::vector<std::string>& each_ranges() {
  static const std::vector<std::string> kRanges{"gpus", "hosts", "devices", "peer_sets"};
  return kRanges;
}

const Key* find_key(std::string_view name) {
  const auto found = std::ranges::find(all_keys(), name, &Key::name);
  return found == all_keys().end() ? nullptr : &*found;
}

const Settings& default_settings() {
  static const Settings kDefaults = [] {
    Settings settings;
    for (const auto& key : all_keys()) key.read(Node::scalar(std::string(key.default_value)), settings);
    return settings;
  }();
  return kDefaults;
}

std::string setting_column(std::string_view key) {
  for (const auto* own : {"size", "ranks", "executor", "engine", "prelaunch", "multi_signal"}) {
    if (key == own) return {};
  }
  return std::string(key == "rounds" ? "round_count" : key);  // in results, "rounds" holds the samples
}

bool is_setting_column(std::string_view column) {
  return column == "placement" || column == "link" || column == "pair" || column.starts_with("each_") ||
         std::ranges::any_of(
             all_keys(), [column](const Key& key) { return !column.empty() && setting_column(key.name) == column; });
}

std::vector<Node> sweep_values(const Key& key, const Node& value) {
  if (value.is_list() && value.items.empty()) {
    throw InputError(value.where, fmt::format("the list for '{}' is empty", key.name));
  }
  std::vector<Node> values;
  for (const auto& item : sweeps(key, value) ? value.items : std::vector{value}) {
    const auto range = key.type == KeyType::size ? expand_size_range(item) : std::nullopt;
    if (range) {
      values.insert(values.end(), range->begin(), range->end());
    } else {
      values.push_back(item);
    }
  }
  return values;
}

const Assignment* find_assignment(const Layer& layer, std::string_view key) {
  const auto found = std::ranges::find(layer, key, &Assignment::key);
  return found == layer.end() ? nullptr : &*found;
}

Layer overlay(Layer base, const Layer& top) {
  std::erase_if(base, [&top](const Assignment& own) { return find_assignment(top, own.key) != nullptr; });
  base.insert(base.end(), top.begin(), top.end());
  return base;
}

}  // namespace xferlab
