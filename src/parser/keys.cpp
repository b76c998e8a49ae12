#include "parser/keys.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include <map>
#include "model/engine_rules.hpp"
#include "parser/assignments.hpp"
#include "parser/disks.hpp"
#include "parser/documents/document.hpp"
#include "parser/expectations.hpp"
#include "parser/key_makers.hpp"
#include "parser/kv_cache.hpp"
#include "parser/profile_keys.hpp"
#include "parser/size_matrix.hpp"

namespace xferlab::parser {
namespace {

Key::Applies for_patterns(const std::vector<Pattern>& patterns) {
  return [patterns](const Program& /*program*/, const Settings& settings) {
    return std::ranges::find(patterns, settings.collective()) != patterns.end();
  };
}

std::optional<Bytes> read_chunk_size(const Node& node) {
  if (folded(node.text) == "auto") return std::nullopt;
  const Bytes size = read_size(node);
  if (size % sizeof(float) != 0)
    throw InputError(node.where, "'chunk_size' is a multiple of 4 bytes, so that no element is cut");
  return size;
}

Key goal_key() {
  Key key = keyword_key({"goal", KeyScope::test, "none", "the collective that the listed transfers must carry out"},
                        &Work::goal);
  std::erase_if(key.words, [](const std::string& word) {
    const Pattern pattern = keyword_value<Pattern>(word).value_or(Pattern::none);
    return is_pairwise(pattern) || pattern == Pattern::random;
  });
  return key;
}

std::vector<Key> work_keys() {
  using enum KeyScope;
  using enum Pattern;
  Key matrix = make_key({"matrix", step, "none", "all-to-all: the bytes from each rank to each, as rows or a CSV file"},
                        KeyType::matrix, &Work::matrix, read_size_matrix, show_matrix, write_size_matrix);
  const auto has_matrix = [](const Program& /*program*/, const Settings& settings) {
    return settings.matrix && settings.pattern == all_to_all;
  };
  matrix.file = [](const Settings& settings) { return settings.matrix ? settings.matrix->file : nullptr; };
  return {
      keyword_key({"pattern", step, "none", "a collective that expands to transfers"}, &Work::pattern),
      make_key({"ranks", step, "all",
                "who takes part in a pattern: all, hosts, nics, a count, [gpu0, node1/gpu0] or 8@gpu0"},
               KeyType::ranks, &Work::ranks, read_ranks, show_ranks, write_ranks),
      std::move(matrix).needing("a pattern", for_patterns({all_to_all})),
      number_key({"matrix_unit", step, "1", "the bytes that each cell of the matrix counts, such as those of a token"},
                 &Work::matrix_unit, read_size, KeyType::offset)
          .with(&Key::telling)
          .needing("a matrix", has_matrix),
      flag_key({"transpose", step, "false", "send the matrix back: its columns are the senders"}, &Work::transpose)
          .with(&Key::telling)
          .needing("a matrix", has_matrix),
      number_key({"root", step, "0", "the rank at the centre of broadcast, gather, scatter and reduce"}, &Work::root,
                 read_from_zero)
          .needing("pattern broadcast, gather, scatter or reduce", for_patterns({broadcast, gather, scatter, reduce})),
      flag_key({"own_chunk", step, "false", "also copy each rank's chunk to itself, as bind does by default"},
               &Work::own_chunk)
          .with(&Key::telling)
          .needing("pattern all-gather, all-to-all or gather", for_patterns({all_gather, all_to_all, gather})),
      flag_key({"bidirectional", test, "false", "p2p: run both directions of a pair at once"}, &Work::bidirectional),
      make_key(
          {"stride", step, "1", "ring: rank i sends to rank i + stride; 'node' is the same position on the next node"},
          KeyType::stride, &Work::stride, read_stride, show_stride)
          .needing("pattern ring", for_patterns({ring})),
      number_key({"laps", test, "100", "ping-pong: round trips in a run"}, &Work::laps, read_laps)
          .needing("pattern ping-pong", for_patterns({ping_pong})),
      number_key(
          {"loads", test, "auto", "latency: dependent loads in a run; auto reaches every line, and is 100000 or more"},
          &Work::loads, read_from_one)
          .needing("pattern latency", for_patterns({latency})),
      number_key({"times", transfer, "1", "do a listed transfer so many times in a row, in the same buffers"},
                 &Work::times, read_from_one)
          .with(&Key::telling)
          .needing("listed transfers", for_patterns({none})),
      flag_key({"background", transfer, "false", "a listed transfer runs beside the others, and is not timed"},
               &Work::background)
          .needing("listed transfers", for_patterns({none})),
      number_key({"seed", test, "1", "random: which set of transfers"}, &Work::seed, read_from_zero)
          .needing("pattern random", for_patterns({random})),
      kv_cache_key(),
      make_key({"size", transfer, "64MiB",
                "bytes of a transfer, or of one rank's whole buffer; 1KiB..1GiB doubles, or add x4"},
               KeyType::size, &Work::size, read_size, show_number,
               [](Bytes size) { return Node::scalar(format_size(size)); }),
      make_key({"rows", transfer, "none",
                "one strided copy of rows of 'size', as in {count: 4096, from_pitch: 10KiB}; an end with no pitch is "
                "packed"},
               KeyType::axis, &Work::rows, read_axis, show_axis, write_axis)
          .with(&Key::telling),
      make_key({"planes", transfer, "none", "so many sets of those rows in the one copy, with the same keys"},
               KeyType::axis, &Work::planes, read_axis, show_axis, write_axis)
          .with(&Key::telling),
      goal_key(),
      keyword_key({"dtype", test, "f32", "the elements that sums add"}, &Work::dtype)
          .with(&Key::telling)
          .needing("a sum",
                   [](const Program& program, const Settings& /*settings*/) { return program.schedule->has_sums(); }),
      number_key({"repeat", test, "1", "run a collective so many times, each after the one before"}, &Work::repeat,
                 read_from_one)
          .with(&Key::telling),
      keyword_key({"run_only", test, "all", "of a list with compute steps: time its copies, or its compute, alone"},
                  &Work::run_only)
          .with(&Key::telling)};
}

std::vector<Key> method_keys() {
  using enum KeyScope;
  Key engine = make_key({"engine", transfer, "auto", "what carries commands out"}, KeyType::keyword, &Method::engine,
                        read_engine, [](EngineKind kind) { return name_of(kind); });
  engine.words = engine_words();
  Key executor = make_key(
      {"executor", transfer, "auto",
       "how transfers become commands; auto is parallel, or b2b for blocks, and shares reads where that gains"},
      KeyType::keyword, &Method::executor, read_executor, show_executor);
  executor.words = executor_words();
  return {
      number_key({"from_offset", transfer, "0", "bytes skipped at the start of each source"}, &Method::from_offset,
                 read_bytes, KeyType::offset)
          .with(&Key::given),
      number_key({"to_offset", transfer, "0", "bytes skipped at the start of each destination"}, &Method::to_offset,
                 read_bytes, KeyType::offset)
          .with(&Key::given),
      make_key(
          {"blocks", transfer, "none", "move many blocks of 'size', as in {count: 1024, from: shuffled, to: packed}"},
          KeyType::blocks, &Method::blocks, read_blocks, show_blocks, write_blocks)
          .with(&Key::given)
          .with(&Key::telling),
      disks_key(),
      keyword_key({"algorithm", step, "direct", "how a pattern routes its data"}, &Method::algorithm),
      number_key(
          {"group_size", step, "auto", "hierarchical: ranks in a group; auto is a node's, or about the square root"},
          &Method::group_size, read_from_one)
          .needing("algorithm hierarchical",
                   [](const Program& /*program*/, const Settings& settings) { return settings.is_hierarchical(); }),
      make_key({"chunk_size", step, "auto", "cut a collective's transfers into a pipeline; auto cuts only staged sums"},
               KeyType::offset, &Method::chunk_size, read_chunk_size,
               [](const std::optional<Bytes>& size) { return size ? format_size(*size) : "auto"; })
          .needing("a pattern or a goal",
                   [](const Program& /*program*/, const Settings& settings) {
                     return settings.collective() != Pattern::none;
                   }),
      std::move(engine).with(&Key::tuned),
      std::move(executor).with(&Key::tuned),
      make_key({"by", transfer, "auto",
                "who works: a device, source or destination; auto is the source GPU, else the destination GPU"},
               KeyType::device, &Method::by, read_working_end, show_working_end),
      make_key(
          {"engine_id", transfer, "auto", "the copy engine's or NIC's number; a device's queues take a list's in turn"},
          KeyType::numbers, &Method::engine_id, read_numbers, show_numbers, write_numbers),
      number_key(
          {"peer_engine_id", transfer, "auto", "nic: the NIC at the other end; auto is the nearest to its memory"},
          &Method::peer_engine_id, read_from_zero),
      number_key({"workers", transfer, "auto",
                  "a queue's threads (cpu, staged), requests (file), blocks (kernel, tdm), issuers or queue pairs"},
                 &Method::workers, read_from_one)
          .with(&Key::tuned),
      number_key({"ways", transfer, "auto", "copies on each b2b queue; auto is all of a rank's"}, &Method::ways,
                 read_from_one)
          .with(&Key::tuned),
      number_key({"queues", transfer, "auto", "deal a rank's copies out to this many queues; for blocks, auto is 1"},
                 &Method::queues, read_from_one)
          .with(&Key::tuned),
      keyword_key({"sync", transfer, "auto", "how a queue writes a signal"}, &Method::sync).with(&Key::tuned)};
}

std::vector<Key> engine_keys() {
  std::vector<Key> keys;
  for (const EngineKind engine : all_engines()) {
    for (Key& key : engine->keys()) keys.emplace_back(std::move(key)).owner = engine;
  }
  std::ranges::stable_sort(keys, {}, [](const Key& key) { return std::pair(key.position == 0, key.position); });
  return keys;
}

std::vector<Key> timing_keys() {
  using enum KeyScope;
  using M = Measurement;
  return {
      flag_key({"phases", test, "false", "also split one queue's time into control, schedule, copy and sync"},
               &M::phases),
      flag_key({"per_transfer", test, "false", "also record when each transfer finishes"}, &M::per_transfer),
      flag_key({"prelaunch", test, "false", "queue everything behind a gate, and time from the trigger"},
               &Method::prelaunch)
          .with(&Key::tuned),
      flag_key({"multi_signal", test, "false", "with prelaunch, a gate for each queue instead of one for all"},
               &Method::multi_signal)
          .with(&Key::tuned),
      keyword_key({"load", test, "none", "work that runs beside the transfers; both slowdowns are reported"}, &M::load)
          .with(&Key::given)
          .with(&Key::telling),
      keyword_key({"cache", test, "hot", "cold empties the caches before each timed run"}, &M::cache)
          .with(&Key::given)
          .with(&Key::telling),
      keyword_key(
          {"clock", test, "auto", "whose clock takes the time; gpu leaves out the launch and the signal of the end"},
          &M::clock)
          .with(&Key::given)
          .with(&Key::telling),
      number_key({"iterations", test, "20", "timed runs in a round"}, &M::iterations, read_from_one),
      number_key({"warmup", test, "5", "untimed runs before them"}, &M::warmup, read_from_zero),
      number_key({"rounds", test, "3", "rounds, each with fresh buffers and queues"}, &M::rounds, read_from_one),
      make_key({"precision", test, "none",
                "add rounds, or processes, until the 95% interval of the time is this tight, as in 1%"},
               KeyType::fraction, &M::precision, read_precision, show_precision),
      make_key({"budget", test, "5s", "with precision: the time after which a case adds no more"}, KeyType::time,
               &M::budget, read_duration, format_duration)
          .needing("precision",
                   [](const Program& /*program*/, const Settings& settings) { return settings.precision.has_value(); }),
      make_key({"timeout", test, "10s", "the deadline of any wait"}, KeyType::time, &M::timeout, read_duration,
               format_duration),
      make_key(
          {"fit", test, "false", "drop the sizes too large for this machine; {host: 256MiB} also caps host memory"},
          KeyType::fit, &M::fit, read_fit, show_fit, write_fit),
      make_key({"expect", test, "none",
                "floors and ceilings, as in {min_gb_per_s: 40, min_of_peers: 0.9}; levels add up, and none removes"},
               KeyType::expect, &M::expect, read_expectations, show_expectations, write_expectations)};
}

std::vector<Key> make_keys() {
  std::vector<Key> keys;
  for (const auto part : {work_keys, profile_keys, method_keys, engine_keys, timing_keys})
    std::ranges::move(part(), std::back_inserter(keys));
  return keys;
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
  if (key.type == KeyType::folders) return false;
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
      {"buffers", "test", "named buffers, as in {bounce: {at: host0, chunks: 2}}; 'at: ranks' gives each rank one"},
      {"variants", "test", "named sets of settings, each a case"},
      {"baseline", "test", "the variant that speed-ups are relative to"},
      {"by_size", "test", "settings by size, as in [{up_to: 64KiB, executor: b2b}, {executor: parallel}]"},
      {"requires", "test", "skip the test unless the machine has this, as in {gpus: 2}"},
      {"per_node", "test", "in a cluster, let 'each' and 'ranks' cover one node at a time"},
      {"each", "test, transfer",
       "names over gpus, hosts, nics, nodes, devices, tiers, peer_sets, ranks, 1..n-2 or a list: {g: gpus} binds $g"},
      {"distinct", "test, transfer", "leave out combinations of 'each' with two equal values"},
      {"from", "transfer",
       "gpu0, host0:pageable, node1/gpu0, nic0, disk0, bounce, bounce.1, bounce.0..3, bounce+4KiB, or a list to sum"},
      {"to", "transfer", "the same; a list gets a copy each"},
      {"exchange", "transfer", "two ends that trade contents; instead of 'from' and 'to'"},
      {"compute", "transfer",
       "a step that keeps a device's compute units busy for so long; instead of 'from' and 'to'"},
      {"on", "transfer", "where a compute step runs: a device, rank3, or ranks for one on each"},
      {"after", "transfer", "the transfers and steps that must finish first"},
      {"group", "transfer", "a number; different groups never share a queue"},
      {"step", "transfer", "a number; a group's transfers of the next step go behind these, in the same queues"},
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
  static const std::vector<std::string> kRanges{"gpus",      "hosts", "nics",    "nodes",     "devices", "tiers",
                                                "peer_sets", "ranks", "sockets", "data_nics", "rails"};
  return kRanges;
}

const Key* find_key(std::string_view name) {
  const auto found = std::ranges::find(all_keys(), name, &Key::name);
  return found == all_keys().end() ? nullptr : &*found;
}

bool is_set(const Key& key, const Settings& settings) { return key.show(settings) != key.show(default_settings()); }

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
  if (key == "clock") return "asked_clock";                   // "clock" is the one that was used
  return std::string(key == "rounds" ? "round_count" : key);  // in results, "rounds" holds the samples
}

const Key* key_of_column(std::string_view column) {
  static const auto kKeys = [] {
    std::map<std::string, const Key*, std::less<>> keys{{"placement", find_key("ranks")}, {"pair", find_key("ranks")}};
    for (const auto& key : all_keys()) keys[setting_column(key.name)] = &key;
    keys.erase("");
    return keys;
  }();
  // The names of `each` are circumstances, as a load is.
  const auto found = kKeys.find(column.starts_with("each_") ? "load" : column);
  return found == kKeys.end() ? nullptr : found->second;
}

bool is_setting_column(std::string_view column) {
  if (column == "tokens" || column == "token_bytes") return true;
  return column == "link" || column == "block_count" || key_of_column(column) != nullptr;
}

Traits traits_of(const Settings& settings, CaseFacts facts) {
  Traits traits;
  traits.pattern = settings.collective();
  traits.own_schedule = settings.goal != Pattern::none || facts.delegated;
  if (!traits.own_schedule) traits.algorithm = settings.algorithm;
  traits.cache = settings.cache;
  traits.dtype = settings.dtype;
  traits.clock = settings.clock;
  traits.has_load = settings.load != LoadKind::none;
  traits.laps = settings.laps;
  traits.repeat = settings.repeat;
  if (traits.pattern != Pattern::none) traits.rows = settings.row_count();
  traits.expectations = settings.expect;
  traits.precision = settings.precision;
  traits.budget = settings.budget;
  static_cast<CaseFacts&>(traits) = std::move(facts);
  return traits;
}

std::vector<Node> sweep_values(const Key& key, const Node& value) {
  if (value.is_list() && value.items.empty()) {
    throw InputError(value.where, fmt::format("the list for '{}' is empty", key.name));
  }
  std::vector<Node> values;
  for (const auto& item : sweeps(key, value) ? value.items : std::vector{value}) {
    auto range = key.type == KeyType::size ? expand_size_range(item) : std::nullopt;
    if ((key.type == KeyType::blocks || key.type == KeyType::axis || key.type == KeyType::kv_cache) && item.is_map())
      range = sweep_members(item);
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
      if (next.key == kExpect) next.value = add_expectations(as_written(*own), as_written(next));
      base.erase(own);
    }
    base.push_back(std::move(next));
  }
  return base;
}

}  // namespace xferlab::parser
