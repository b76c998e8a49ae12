#include "parser/setting_values.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cctype>
#include <nlohmann/json.hpp>

#include "model/engine_rules.hpp"
#include "parser/documents/json.hpp"
#include "parser/documents/map_reader.hpp"
#include "parser/documents/values.hpp"

namespace xferlab::parser {

bool is_auto(const Node& node) { return node.is_scalar() && folded(node.text) == "auto"; }

std::string flow_text(const Node& node) {
  if (node.is_null()) return "null";
  if (node.is_scalar()) {
    const auto is_plain = [](unsigned char c) {
      return std::isalnum(c) != 0 || c == '_' || c == '.' || c == '/' || c == '-';
    };
    if (!node.text.empty() && std::ranges::all_of(node.text, is_plain)) return node.text;
    return one_line(node.text);
  }
  std::vector<std::string> items;
  items.reserve(node.items.size());
  for (std::size_t i = 0; i < node.items.size(); ++i)
    items.push_back((node.is_map() ? flow_text(node.keys[i]) + ": " : "") + flow_text(node.items[i]));
  return node.is_map() ? fmt::format("{{{}}}", fmt::join(items, ", ")) : fmt::format("[{}]", fmt::join(items, ", "));
}

Value show_number(std::uint64_t number) { return number; }
Value show_working_end(const WorkingEnd& working_end) { return to_string(working_end); }

Value show_ranks(const Ranks& ranks) {
  if (ranks.count) return *ranks.count;
  return ranks.places.empty() ? name_of(ranks.among) : to_string(ranks.places);
}

Node write_ranks(const Ranks& ranks) {
  const auto places = ranks.places.all();
  const bool repeats_one = places.size() > 1 && std::ranges::count(places, places.front()) == std::ssize(places);
  if (places.empty() || repeats_one || as_range(places)) return Node::scalar(to_string(show_ranks(ranks)));
  Node list = Node::list();
  for (const Place& place : places) list.items.push_back(Node::scalar(to_string(place)));
  return list;
}

Node write_numbers(const std::vector<std::size_t>& numbers) {
  if (numbers.empty()) return Node::scalar("auto");
  Node list = Node::list();
  for (const std::size_t number : numbers) list.items.push_back(Node::scalar(std::to_string(number)));
  return numbers.size() == 1 ? list.items.front() : list;
}

Value show_numbers(const std::vector<std::size_t>& numbers) {
  return numbers.size() == 1 ? Value(numbers.front()) : flow_text(write_numbers(numbers));
}

Node write_fit(const Fit& fit) {
  if (!fit.host_limit) return Node::scalar(fit.enabled ? "true" : "false");
  Node map;
  map.add("host", Node::scalar(format_size(*fit.host_limit)));
  return map;
}

Value show_fit(const Fit& fit) { return fit.host_limit ? flow_text(write_fit(fit)) : Value(fit.enabled); }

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

WorkingEnd read_working_end(const Node& node) {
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
  if (const Node* count = map.find("count")) blocks.count = read_count(*count, 1, limits::kTransfers);
  map.finish();
  return blocks;
}

void require_block_count(const Node& blocks) {
  if (blocks.is_map()) MapReader(blocks, "'blocks'").need("count");
}

Node write_blocks(const Blocks& blocks) {
  Blocks usual;
  usual.count = blocks.count;
  if (blocks == usual) return Node::scalar(blocks.count == 0 ? "none" : std::to_string(blocks.count));
  Node map;
  if (blocks.count != 0) map.add("count", Node::scalar(std::to_string(blocks.count)));
  if (blocks.from != usual.from) map.add("from", Node::scalar(name_of(blocks.from)));
  if (blocks.to != usual.to) map.add("to", Node::scalar(name_of(blocks.to)));
  if (blocks.seed != usual.seed) map.add("seed", Node::scalar(std::to_string(blocks.seed)));
  if (blocks.spread != usual.spread) map.add("spread", Node::scalar(std::to_string(blocks.spread)));
  if (blocks.merge) map.add("merge", Node::scalar("true"));
  return map;
}

Value show_blocks(const Blocks& blocks) {
  const Node node = write_blocks(blocks);
  return node.is_scalar() && blocks.count != 0 ? Value(blocks.count) : flow_text(node);
}

Axis read_axis(const Node& node) {
  if (!node.is_map()) return {node.is_scalar() && folded(node.text) == "none" ? 1 : read_from_one(node)};
  MapReader map(node, "'rows' or 'planes'");
  Axis axis;
  if (const Node* pitch = map.find("from_pitch")) axis.from_pitch = read_size(*pitch);
  if (const Node* pitch = map.find("to_pitch")) axis.to_pitch = read_size(*pitch);
  map.find("count");
  map.finish();  // a misspelt key is named before the one that it leaves out
  axis.count = read_from_one(map.need("count"));
  return axis;
}

Node write_axis(const Axis& axis) {
  Node count = Node::scalar(axis == Axis{} ? "none" : std::to_string(axis.count));
  if (axis.from_pitch == 0 && axis.to_pitch == 0) return count;
  Node map;
  map.add("count", std::move(count));
  if (axis.from_pitch != 0) map.add("from_pitch", Node::scalar(format_size(axis.from_pitch)));
  if (axis.to_pitch != 0) map.add("to_pitch", Node::scalar(format_size(axis.to_pitch)));
  return map;
}

Value show_axis(const Axis& axis) {
  const Node node = write_axis(axis);
  return node.is_scalar() && axis.count > 1 ? Value(axis.count) : flow_text(node);
}

std::vector<std::string> engine_words() {
  std::vector<std::string> words{"auto"};
  for (const EngineKind engine : all_engines()) words.push_back(engine->name);
  for (const EngineKind engine : all_engines())
    words.insert(words.end(), engine->spellings.begin(), engine->spellings.end());
  return words;
}

EngineKind read_engine(const Node& node) {
  const EngineKind engine = engine_named(read_text(node, "one word for the engine"));
  if (engine || is_auto(node)) return engine;
  std::string meant = node.text;
  for (const EngineKind known : all_engines()) {
    if (std::ranges::count(known->other_names, folded(node.text)) != 0) meant = known->name;
  }
  throw InputError(node.where, "unknown engine '" + node.text + "'" + suggestion(meant, engine_words()));
}

std::vector<std::string> executor_words() {
  std::vector<std::string> words = all_words<ExecutorKind>();
  for (const EngineKind engine : all_engines()) {
    if (engine->runs_on == RunsOn::copy_engines) words.insert(std::ranges::find(words, "pcpy"), engine->name);
  }
  return words;
}

ExecutorChoice read_executor(const Node& node) {
  if (const auto kind = keyword_value<ExecutorKind>(read_text(node, "one word for the executor"))) return {*kind};
  const auto is_meant = [word = folded(node.text)](EngineKind one) {
    return one->runs_on == RunsOn::copy_engines && one->name == word;
  };
  if (const EngineKind engine = find_engine(is_meant)) return {ExecutorKind::parallel, engine};
  throw InputError(node.where, "unknown executor '" + node.text + "'" + suggestion(node.text, executor_words()));
}

Value show_executor(const ExecutorChoice& choice) { return choice.engine ? choice.engine->name : name_of(choice.kind); }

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

}  // namespace xferlab::parser
