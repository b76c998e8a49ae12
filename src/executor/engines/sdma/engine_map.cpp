#include "executor/engines/sdma/engine_map.hpp"

#include <fmt/format.h>

#include <algorithm>

#include <fmt/ranges.h>
#include "parser/documents/source.hpp"
#include "parser/documents/values.hpp"

namespace xferlab::executor {
namespace {

void add_entry(EngineMap& map, std::size_t gpu, std::size_t peer, std::size_t engine, const SourceLocation& where) {
  const auto [entry, fresh] = map.engines.try_emplace({gpu, peer}, engine);
  if (entry->second != engine) {
    throw InputError(where, fmt::format("gpu{} -> gpu{} already has engine {}", gpu, peer, entry->second));
  }
}

std::size_t read_gpu(const Node& node) {
  const Device device = parser::read_device(node);
  if (device.is_host()) throw InputError(node.where, "an engine map pairs GPUs");
  return device.index;
}

EngineMap read_in_place(const Node& node) {
  EngineMap map;
  for (std::size_t i = 0; i < node.keys.size(); ++i) {
    const Node& peers = node.items[i];
    if (!peers.is_map()) throw InputError(peers.where, "expected a map from peers to engines, such as {gpu1: 4}");
    for (std::size_t j = 0; j < peers.keys.size(); ++j) {
      add_entry(map, read_gpu(node.keys[i]), read_gpu(peers.keys[j]), parser::read_count(peers.items[j], 0),
                peers.keys[j].where);
    }
  }
  return map;
}

/// Spreadsheets may have saved the file with other separators, quotes or empty cells.
std::vector<std::string> cells_of(std::string_view line) {
  std::string text(trim(line).starts_with("# ") ? "" : line);
  std::ranges::replace_if(
      text, [](char c) { return std::string_view(",;\t|\"").find(c) != std::string_view::npos; }, ' ');
  std::vector<std::string> cells;
  for (const auto cell : split(text, ' ')) {
    if (!cell.empty()) cells.emplace_back(cell);
  }
  return cells;
}

EngineMap read_file(const parser::Source& source) {
  EngineMap map{{}, source};
  int number = 0;
  for (const auto line : split(source->text, '\n')) {
    const SourceLocation where{source, ++number, 1};
    const auto cells = cells_of(line);
    const bool heading =
        map.engines.empty() && cells.size() == 3 && folded(cells[1]).find("engine") != std::string::npos;
    if (heading && !folded(cells[0]).starts_with('s') && !folded(cells[0]).starts_with("from")) {
      throw InputError(where, "the columns must be source,engine,destination, in that order");
    }
    if (cells.empty() || heading) continue;
    if (cells.size() != 3) throw InputError(where, "expected source,engine,destination");
    const auto cell = [&](std::size_t i) { return parser::read_count(Node::scalar(cells[i], where), 0); };
    add_entry(map, cell(0), cell(2), cell(1), where);
  }
  if (map.engines.empty()) throw InputError({source}, "the engine map is empty");
  return map;
}

}  // namespace

EngineMap read_engine_map(const Node& node) {
  if (node.is_map()) return read_in_place(node);
  if (folded(parser::read_text(node, "a file, or a map such as {gpu0: {gpu1: 4}}")) == "auto") return {};
  return read_file(parser::read_named_file(node.text, node.where));
}

Node write_engine_map(const EngineMap& map) {
  std::map<std::size_t, Node> peers;
  for (const auto& [pair, engine] : map.engines)
    peers[pair.first].add(to_string(gpu(pair.second)), Node::scalar(std::to_string(engine)));
  Node all;
  for (const auto& [index, own] : peers) all.add(to_string(gpu(index)), own);
  return peers.empty() ? Node::scalar("auto") : all;
}

}  // namespace xferlab::executor
