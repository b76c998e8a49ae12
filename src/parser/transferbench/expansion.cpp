#include "parser/transferbench/expansion.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "model/limits.hpp"

namespace xferlab::transferbench {
namespace {

using Indices = std::vector<std::size_t>;

/// With no such device `*` still stands for the first, so that the test is reported as unsupported.
Indices indices_of(const Selection& selection, std::size_t count) {
  if (!selection.all) return selection.values;
  Indices all(std::max<std::size_t>(count, 1));
  std::iota(all.begin(), all.end(), 0);
  return all;
}

bool counts_gpus(char memory) { return std::string_view("PGFUM").find(memory) != std::string_view::npos; }

Place place_of(const MemoryTerm& term, std::size_t index, const Topology& topology, const SourceLocation& where) {
  using enum MemoryKind;
  switch (term.letter) {
    case 'P':
      if (!topology.has(gpu(index)))
        throw InputError(where, fmt::format("P{0} is the host nearest gpu{0}, which this machine lacks", index));
      return {host(topology.gpus[index].nearest_host.value_or(0))};
    case 'B':
      return {host(index), coherent};
    case 'D':
      return {host(index), noncoherent};
    case 'K':
      return {host(index), uncached};
    case 'H':
      return {host(index), pageable};
    case 'F':
      return {gpu(index), fine};
    case 'U':
      return {gpu(index), uncached};
    case 'M':
      return {gpu(index), managed};
    default:
      return {term.letter == 'G' ? gpu(index) : host(index)};
  }
}

/// `index` and `sub_index` are absent where the token has none.
Layer carrier_settings(const TransferTerm& term, std::optional<std::size_t> index,
                       std::optional<std::size_t> sub_index) {
  const char letter = term.executor.letter;
  Layer layer;
  const auto set = [&](const char* key, const std::string& value) {
    layer.push_back({key, Node::scalar(value, term.where)});
  };
  const bool copies_in_turn = letter == 'D' || letter == 'B';
  if (term.destinations.size() > 1) set("executor", copies_in_turn ? "b2b" : "broadcast");
  if (letter == 'C') set("engine", "cpu");
  if (letter == 'G') set("engine", "kernel");
  if (letter == 'D') set("engine", sub_index ? "sdma" : "auto");
  if (letter == 'B') set("engine", "dma");
  if (letter == 'T') set("engine", "tdm");
  if (letter == 'I' || letter == 'N') set("engine", "nic");
  if (index && letter != 'I') set("by", to_string(letter == 'C' ? host(*index) : gpu(*index)));
  if (sub_index && letter != 'C') set("engine_id", std::to_string(*sub_index));
  if (term.sub_executors != 0) set("workers", std::to_string(term.sub_executors));
  if (term.bytes != 0) set("size", std::to_string(term.bytes));
  return layer;
}

/// The choices of each wildcard, slowest first. One that was not written has none.
std::vector<Indices> wildcards_of(const TransferTerm& term, const Topology& topology) {
  std::vector<Indices> wildcards;
  for (const auto* side : {&term.sources, &term.destinations}) {
    for (const auto& memory : *side)
      wildcards.push_back(
          indices_of(memory.index, counts_gpus(memory.letter) ? topology.gpus.size() : topology.hosts.size()));
  }
  const ExecutorTerm& executor = term.executor;
  const SdmaLayout layout = topology.gpus.empty() ? SdmaLayout{} : topology.gpus.front().sdma;
  wildcards.push_back(
      indices_of(executor.index, executor.letter == 'C' ? topology.hosts.size() : topology.gpus.size()));
  wildcards.push_back(indices_of(
      executor.sub_index, executor.letter == 'D' ? layout.host_engines + layout.xgmi_engines : topology.gpus.size()));
  return wildcards;
}

std::size_t nodes_needed(const TransferTerm& term) {
  std::size_t nodes = 0;
  const auto note = [&nodes](const Selection& rank) {
    if (!rank.values.empty() && rank.values.back() > 0) nodes = std::max(nodes, rank.values.back() + 1);
  };
  note(term.executor.rank);
  for (const auto& memory : term.sources) note(memory.rank);
  for (const auto& memory : term.destinations) note(memory.rank);
  return nodes;
}

}  // namespace

void add_transfers(const TransferTerm& term, const Topology& topology, Test& test) {
  test.requirements.nodes = std::max(test.requirements.nodes, nodes_needed(term));
  const std::vector<Indices> wildcards = wildcards_of(term, topology);
  auto& transfers = test.body.transfers;
  std::size_t count = 1;
  for (const auto& choices : wildcards) {
    count *= std::max<std::size_t>(1, choices.size());
    if (transfers.size() + count > limits::kWildcardTransfers) {
      throw InputError(term.where,
                       fmt::format("wildcard expansion is over the limit of {} transfers", limits::kWildcardTransfers));
    }
  }
  for (std::size_t combination = 0; combination < count; ++combination) {
    std::vector<std::optional<std::size_t>> picks(wildcards.size());
    for (std::size_t i = wildcards.size(), rest = combination; i-- > 0;) {
      if (wildcards[i].empty()) continue;
      picks[i] = wildcards[i][rest % wildcards[i].size()];
      rest /= wildcards[i].size();
    }
    TransferSpec transfer;
    transfer.where = term.where;
    auto pick = picks.begin();
    for (const auto& [terms, ends] :
         {std::pair(&term.sources, &transfer.from), std::pair(&term.destinations, &transfer.to)}) {
      for (const auto& memory : *terms)
        ends->push_back(
            Node::scalar(to_string(place_of(memory, (pick++)->value_or(0), topology, term.where)), term.where));
    }
    transfer.settings = carrier_settings(term, pick[0], pick[1]);
    transfer.keeps_size = term.bytes != 0;
    // Each transfer has a stream of its own there.
    if (term.destinations.size() > 1) transfer.group = Node::scalar(std::to_string(transfers.size()), term.where);
    transfers.push_back(std::move(transfer));
  }
}

}  // namespace xferlab::transferbench
