#include "parser/keys.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include <set>
#include "parser/bounds.hpp"
#include "parser/engine_map.hpp"
#include "parser/setting_values.hpp"
#include "parser/size_matrix.hpp"
#include "parser/values.hpp"

namespace xferlab {
namespace {

struct About {
  std::string_view name;
  KeyScope scope;
  std::string_view default_value;
  std::string_view help;
};

template <class T, class Owner, class Read, class Show>
Key key(const About& about, KeyType type, T Owner::* member, Read read, Show show) {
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
template <class T, class Owner, class Read, class Show>
Key auto_key(const About& about, KeyType type, std::optional<T> Owner::* member, Read read, Show show) {
  return key(
      about, type, member, [read](const Node& node) { return is_auto(node) ? std::optional<T>() : read(node); },
      [show](const std::optional<T>& value) { return value ? show(*value) : Value(std::string("auto")); });
}

template <class Enum, class Owner>
Key keyword_key(const About& about, Enum Owner::* member) {
  Key result = key(
      about, KeyType::keyword, member, [name = about.name](const Node& node) { return read_keyword<Enum>(node, name); },
      name_of<Enum>);
  result.words = all_words<Enum>();
  return result;
}

Key flag_key(const About& about, bool Settings::* member) {
  return key(about, KeyType::flag, member, read_bool, show_flag);
}

template <std::size_t Most>
std::size_t read_up_to(const Node& node) {
  return read_count(node, 0, Most);
}

std::vector<Key> make_keys() {
  using enum KeyScope;
  using S = Settings;
  return {
      keyword_key({"pattern", test, "none", "a collective that expands to transfers"}, &S::pattern),
      key({"ranks", test, "all",
           "who takes part in a pattern: all, hosts, nics, a count, [gpu0, node1/gpu0] or 8@gpu0"},
          KeyType::ranks, &S::ranks, read_ranks, show_ranks),
      key({"matrix", test, "none", "all-to-all: the bytes from each rank to each, as rows or a CSV file"},
          KeyType::matrix, &S::matrix, read_size_matrix, [](const auto& matrix) { return to_string(matrix); }),
      key({"root", test, "0", "the rank at the centre of broadcast, gather and scatter"}, KeyType::count, &S::root,
          read_from_zero, show_number),
      flag_key({"bidirectional", test, "false", "p2p: run both directions of a pair at once"}, &S::bidirectional),
      key({"stride", test, "1", "ring: rank i sends to rank i + stride; 'node' is the same position on the next node"},
          KeyType::stride, &S::stride, read_stride, show_stride),
      key({"laps", test, "100", "ping-pong: round trips in a run"}, KeyType::count, &S::laps, read_laps, show_number),
      key({"seed", test, "1", "random: which set of transfers"}, KeyType::count, &S::seed, read_from_zero, show_number),
      key({"size", transfer, "64MiB", "bytes of a transfer, or of one rank's whole buffer; 1KiB..1GiB doubles"},
          KeyType::size, &S::size, read_size, show_number),
      key({"from_offset", transfer, "0", "bytes skipped at the start of each source"}, KeyType::offset, &S::from_offset,
          read_bytes, show_number),
      key({"to_offset", transfer, "0", "bytes skipped at the start of each destination"}, KeyType::offset,
          &S::to_offset, read_bytes, show_number),
      key({"blocks", transfer, "none", "move many blocks of 'size', as in {count: 1024, from: shuffled, to: packed}"},
          KeyType::blocks, &S::blocks, read_blocks, show_blocks),
      keyword_key({"algorithm", test, "direct", "how a pattern routes its data"}, &S::algorithm),
      keyword_key({"engine", transfer, "auto", "what carries commands out"}, &S::engine),
      keyword_key({"executor", transfer, "auto",
                   "how transfers become commands; auto is parallel, b2b for blocks, swap for an exchange"},
                  &S::executor),
      key({"by", transfer, "auto",
           "who works: a device, source or destination; auto is the source GPU, else the destination GPU"},
          KeyType::device, &S::by, read_doer, show_doer),
      key({"engine_id", transfer, "auto", "the copy engine's or NIC's number; a device's queues take a list's in turn"},
          KeyType::numbers, &S::engine_id, read_numbers, show_numbers),
      auto_key({"peer_engine_id", transfer, "auto", "nic: the NIC at the other end; auto is the nearest to its memory"},
               KeyType::count, &S::peer_engine_id, read_from_zero, show_number),
      auto_key({"workers", transfer, "auto",
                "threads (cpu), blocks (kernel, tdm), issuers or queue pairs (nic) of each queue"},
               KeyType::count, &S::workers, read_from_one, show_number),
      auto_key({"ways", transfer, "auto", "copies on each b2b queue; auto is all of a rank's"}, KeyType::count,
               &S::ways, read_from_one, show_number),
      auto_key({"queues", transfer, "auto", "deal a rank's copies out to this many queues; for blocks, auto is 1"},
               KeyType::count, &S::queues, read_from_one, show_number),
      keyword_key({"sync", transfer, "auto", "how a queue writes a signal"}, &S::sync),
      auto_key({"threads", test, "auto", "of a kernel's block: a multiple of 64"}, KeyType::count, &S::threads,
               read_threads, show_number),
      auto_key({"unroll", test, "auto", "loads that a kernel's thread has in flight: 1, 2, 4 or 8"}, KeyType::count,
               &S::unroll, read_unroll, show_number),
      keyword_key({"hints", test, "auto", "kernel and cpu: whether copies stream past the caches"}, &S::hints),
      keyword_key({"protocol", test, "plain", "kernel and tdm: with ll128 a receiver polls flags in the data"},
                  &S::protocol),
      keyword_key({"issuer", test, "host", "sdma: who writes the rings"}, &S::issuer),
      keyword_key({"scope", test, "thread", "issuer gpu: the part of a kernel that issues a put"}, &S::scope),
      key({"channels", test, "1", "issuer gpu: rings of a queue, across which a put is split"}, KeyType::count,
          &S::channels, read_channels, show_number),
      key({"min_chunk", test, "64KiB", "issuer gpu: a put is not split into smaller pieces"}, KeyType::size,
          &S::min_chunk, read_size, show_number),
      key({"threshold", test, "0", "issuer gpu: a smaller put is copied by loads and stores"}, KeyType::offset,
          &S::threshold, read_bytes, show_number),
      key({"depth", test, "1", "issuer gpu: puts that an issuer has in flight before it waits"}, KeyType::count,
          &S::depth, read_from_one, show_number),
      keyword_key({"completion", test, "signal", "issuer gpu: what an issuer waits for"}, &S::completion),
      key({"max_message", test, "1GiB", "nic: the largest work request, unless a port's is smaller"}, KeyType::size,
          &S::max_message, read_size, show_number),
      auto_key({"gid_index", test, "auto", "nic: the address of each port; auto prefers IPv4 and RoCE v2"},
               KeyType::count, &S::gid_index, read_up_to<255>, show_number),
      key({"traffic_class", test, "0", "nic: of RoCE packets, which selects a lossless priority"}, KeyType::count,
          &S::traffic_class, read_up_to<255>, show_number),
      key({"service_level", test, "0", "nic: the InfiniBand service level"}, KeyType::count, &S::service_level,
          read_up_to<15>, show_number),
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
      keyword_key({"load", test, "none", "work that runs beside the transfers; both slowdowns are reported"}, &S::load),
      keyword_key({"cache", test, "hot", "cold empties the caches before each timed run"}, &S::cache),
      key({"iterations", test, "20", "timed runs in a round"}, KeyType::count, &S::iterations, read_from_one,
          show_number),
      key({"warmup", test, "5", "untimed runs before them"}, KeyType::count, &S::warmup, read_from_zero, show_number),
      key({"rounds", test, "3", "rounds, each with fresh buffers and queues"}, KeyType::count, &S::rounds,
          read_from_one, show_number),
      key({"precision", test, "none",
           "add rounds, or processes, until the 95% interval of the time is this tight, as in 1%"},
          KeyType::fraction, &S::precision, read_precision, show_precision),
      key({"budget", test, "5s", "with precision: the time after which a case adds no more"}, KeyType::time, &S::budget,
          read_duration, show_time),
      key({"timeout", test, "10s", "the deadline of any wait"}, KeyType::time, &S::timeout, read_duration, show_time),
      key({"fit", test, "false", "drop the sizes too large for this machine; {host: 256MiB} also caps host memory"},
          KeyType::fit, &S::fit, read_fit, show_fit),
      key({"expect", test, "none",
           "floors and ceilings, as in {min_gb_per_s: 40, min_of_peers: 0.9}; levels add up, and none removes"},
          KeyType::expect, &S::expect, read_bounds, show_bounds),
  };
}

/// [gpu0, gpu1] is one set of ranks. [2, 4], [2@gpu0, 4@gpu0] and [[gpu0, gpu1], all] sweep.
bool sweeps_ranks(const Node& list) {
  return std::ranges::any_of(list.items, &Node::is_list) || std::ranges::none_of(list.items, [](const Node& item) {
           return starts_with_place(item.text) || item.text.starts_with('$');
         });
}

/// [[0, 1], [1, 0]] is one matrix. [a.csv, b.csv] and a list of matrices sweep.
bool sweeps_matrices(const Node& list) {
  const Node& first = list.items.front();
  if (!first.is_list()) return first.text.find_first_of("0123456789") != 0 || first.text.ends_with(".csv");
  return std::ranges::any_of(first.items, &Node::is_list);
}

/// The maps that a list among a map's values sweeps it over.
std::vector<Node> sweep_members(const Node& map) {
  std::vector<Node> maps{map};
  for (std::size_t i = 0; i < map.items.size(); ++i) {
    const Node& list = map.items[i];
    if (!list.is_list() || list.items.empty()) continue;
    if (maps.size() * list.items.size() > limits::kCases)
      throw InputError(list.where, fmt::format("the sweep is over the limit of {} cases", limits::kCases));
    std::vector<Node> wider;
    for (auto& partial : maps) {
      for (const auto& item : list.items) {
        partial.items[i] = item;
        wider.push_back(partial);
      }
    }
    maps = std::move(wider);
  }
  return maps;
}

bool sweeps(const Key& key, const Node& value) {
  if (!value.is_list() || key.type == KeyType::fit || key.type == KeyType::expect) return false;
  if (key.type == KeyType::ranks) return sweeps_ranks(value);
  if (key.type == KeyType::matrix) return sweeps_matrices(value);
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
      {"each", "test, transfer",
       "names over gpus, hosts, nics, nodes, devices, peer_sets or a list: {g: gpus} binds $g"},
      {"distinct", "test, transfer", "leave out combinations of 'each' with two equal values"},
      {"from", "transfer", "gpu0, host0:pageable, node1/gpu0, nic0, bounce, bounce.1, bounce+4KiB, or a list to sum"},
      {"to", "transfer", "the same; a list gets a copy each"},
      {"exchange", "transfer", "two ends that trade contents; instead of 'from' and 'to'"},
      {"after", "transfer", "the transfers that must finish first"},
      {"group", "transfer", "a number; different groups never share a queue"},
  });
  return kKeys;
}

std::string home_of_key(std::string_view name) {
  if (find_key(name) != nullptr) return "in a test, or in 'defaults'";
  const auto key = std::ranges::find(structure_keys(), name, &StructureKey::name);
  if (key == structure_keys().end()) return {};
  if (key->where == "top") return "at the top of a description";
  return key->where == "transfer" ? "in an entry of 'transfers'" : "in an entry of 'tests'";
}

const std::vector<std::string>& each_ranges() {
  static const std::vector<std::string> kRanges{"gpus", "hosts", "nics", "nodes", "devices", "peer_sets"};
  return kRanges;
}

const Key* find_key(std::string_view name) {
  const auto found = std::ranges::find(all_keys(), name, &Key::name);
  return found == all_keys().end() ? nullptr : &*found;
}

bool makes_transfers(const Key& key) { return &key < find_key("engine"); }

bool is_outside_size(const Key& key) { return &key <= find_key("size"); }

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
  static const auto kColumns = [] {
    std::set<std::string, std::less<>> columns{"placement", "link", "block_count", "pair"};
    for (const auto& key : all_keys()) columns.insert(setting_column(key.name));
    columns.erase("");
    return columns;
  }();
  return column.starts_with("each_") || kColumns.contains(column);
}

std::vector<std::string> placing_columns(const std::vector<Field>& settings) {
  std::vector<std::string> names;
  for (const auto& [name, value] : settings) {
    const auto* text = std::get_if<std::string>(&value);
    if (text != nullptr && starts_with_place(*text)) names.push_back(name);
  }
  return names;
}

std::vector<Node> sweep_values(const Key& key, const Node& value) {
  if (value.is_list() && value.items.empty()) {
    throw InputError(value.where, fmt::format("the list for '{}' is empty", key.name));
  }
  std::vector<Node> values;
  for (const auto& item : sweeps(key, value) ? value.items : std::vector{value}) {
    auto range = key.type == KeyType::size ? expand_size_range(item) : std::nullopt;
    if (key.type == KeyType::blocks && item.is_map()) range = sweep_members(item);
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
  for (Assignment next : top) {
    if (const auto own = std::ranges::find(base, next.key, &Assignment::key); own != base.end()) {
      if (next.key == kExpect) next.value = add_bounds(own->value, next.value);
      base.erase(own);
    }
    base.push_back(std::move(next));
  }
  return base;
}

}  // namespace xferlab
