#include "parser/setting_values.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <bit>

#include "parser/map_reader.hpp"
#include "parser/values.hpp"

namespace xferlab {

bool is_auto(const Node& node) { return node.is_scalar() && folded(node.text) == "auto"; }

Value show_number(std::uint64_t number) { return number; }
Value show_flag(bool flag) { return flag; }
Value show_doer(const Doer& doer) { return to_string(doer); }
Value show_time(Micros time) { return format_duration(time); }

Value show_ranks(const Ranks& ranks) {
  if (ranks.count) return *ranks.count;
  return ranks.places.empty() ? name_of(ranks.among) : to_string(ranks.places);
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

std::optional<std::size_t> read_stride(const Node& node) {
  return node.is_scalar() && folded(node.text) == "node" ? std::nullopt : std::optional(read_from_one(node));
}

Value show_stride(const std::optional<std::size_t>& stride) { return stride ? Value(*stride) : std::string("node"); }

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

Blocks read_blocks(const Node& node) {
  Blocks blocks;
  if (node.is_scalar()) {
    if (folded(node.text) != "none") blocks.count = read_count(node, 1, limits::kTransfers);
    return blocks;
  }
  MapReader map(node, "'blocks'");
  if (const Node* from = map.find("from")) blocks.from = read_keyword<Layout>(*from, "layout");
  if (const Node* to = map.find("to")) blocks.to = read_keyword<Layout>(*to, "layout");
  if (const Node* seed = map.find("seed")) blocks.seed = read_from_zero(*seed);
  if (const Node* spread = map.find("spread")) blocks.spread = read_from_one(*spread);
  if (const Node* merge = map.find("merge")) blocks.merge = read_bool(*merge);
  blocks.count = read_count(map.need("count"), 1, limits::kTransfers);
  map.finish();
  return blocks;
}

Value show_blocks(const Blocks& blocks) {
  if (blocks.count == 0) return std::string("none");
  const Blocks usual;
  std::string text;
  if (blocks.from != usual.from) text += ", from: " + name_of(blocks.from);
  if (blocks.to != usual.to) text += ", to: " + name_of(blocks.to);
  if (blocks.seed != usual.seed) text += fmt::format(", seed: {}", blocks.seed);
  if (blocks.spread != usual.spread) text += fmt::format(", spread: {}", blocks.spread);
  if (blocks.merge) text += ", merge: true";
  return text.empty() ? Value(blocks.count) : fmt::format("{{count: {}{}}}", blocks.count, text);
}

std::size_t read_threads(const Node& node) {
  constexpr std::size_t kWave = 64;
  const std::size_t threads = read_count(node, 1, 16 * kWave);
  if (threads % kWave != 0)
    throw InputError(node.where,
                     "the threads of a kernel's block are a multiple of 64; for host threads, set 'workers'");
  return threads;
}

std::size_t read_unroll(const Node& node) {
  const std::size_t unroll = read_count(node, 1, 8);
  if (!std::has_single_bit(unroll)) throw InputError(node.where, "'unroll' is 1, 2, 4 or 8");
  return unroll;
}

std::size_t read_channels(const Node& node) { return read_count(node, 1, 8); }

std::optional<double> read_precision(const Node& node) {
  if (node.is_scalar() && folded(node.text) == "none") return std::nullopt;
  const double precision = read_number(node);
  if (precision <= 0 || precision >= 1)
    throw InputError(node.where, "a precision is above 0 and below 100%, as in 1% or 0.01");
  return precision;
}

Value show_precision(const std::optional<double>& precision) {
  return precision ? fmt::format("{:g}%", *precision * 100) : "none";
}

}  // namespace xferlab
