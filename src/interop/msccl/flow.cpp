#include "interop/msccl/flow.hpp"

#include <fmt/format.h>
#include <algorithm>
#include <map>

#include "base/text.hpp"
#include "interop/msccl/step_order.hpp"
#include "model/topology.hpp"

namespace xferlab::interop::msccl {
namespace {

/// A GPU and a chunk of its input.
using Contribution = std::pair<std::size_t, std::size_t>;

constexpr Contribution kUnwritten{kUnlimited, 0};

std::string describe_sum(const std::vector<Contribution>& terms) {
  constexpr std::size_t kShown = 8;
  std::vector<std::string> names;
  names.reserve(terms.size());
  for (const auto& term : terms)
    names.push_back(term == kUnwritten ? "bytes that no step has written"
                                       : chunk_name(term.first, {Area::input, term.second}));
  return first_few(names, kShown, " + ");
}

class Follower {
 public:
  explicit Follower(const Algo& algo) : algo_(&algo), order_(algo), cells_(algo.gpus), sent_(algo.steps.size()) {}

  Flow run() {
    for (std::size_t gpu = 0; gpu < algo_->gpus; ++gpu) {
      for (std::size_t chunk = 0; chunk < algo_->input_chunks; ++chunk) {
        cells_[gpu][algo_->address(gpu, Area::input, chunk)].datum = add_datum(gpu, std::nullopt, chunk);
      }
    }
    // These are of a GPU's own chunks, which a goal does not ask for, so they only give the input another address.
    for (const auto& [gpu, from, to] : algo_->copies)
      cells_[gpu][algo_->address(gpu, Area::output, to)].datum = gpu * algo_->input_chunks + from;
    for (const StepId id : order_.steps()) run_step(id);
    for (std::size_t gpu = 0; gpu < algo_->gpus; ++gpu) {
      for (std::size_t chunk = 0; chunk < algo_->output_chunks; ++chunk) finish(gpu, chunk);
    }
    if (flaw_) throw InputError(flaw_->where, flaw_->text);
    return std::move(flow_);
  }

 private:
  struct Cell {
    DatumId datum = kUnlimited;  // until it is written
    std::size_t writes = 0;
    std::optional<StepId> writer;
    std::vector<StepId> readers;  // since the write
  };

  struct Flaw {
    SourceLocation where;
    std::string text;
  };

  DatumId add_datum(std::size_t gpu, std::optional<std::size_t> move, std::size_t index) {
    origins_.push_back(flow_.data.size());
    flow_.data.push_back({gpu, std::nullopt, 0, move, index, std::nullopt});
    return origins_.back();
  }

  [[nodiscard]] DatumId origin(DatumId id) const { return id == kUnlimited ? id : origins_[id]; }

  std::vector<DatumId> add_move(StepId id, std::vector<std::vector<DatumId>> from) {
    const Step& step = algo_->steps[id];
    std::vector<DatumId> to;
    for (std::size_t i = 0; i < step.count; ++i) {
      to.push_back(add_datum(step.gpu, flow_.moves.size(), i));
      if (from.size() == 1) origins_.back() = origin(from.front()[i]);
    }
    flow_.moves.push_back({id, std::move(from), to});
    return to;
  }

  void run_step(StepId id) {
    const Step& step = algo_->steps[id];
    std::vector<std::vector<DatumId>> terms;
    if (step.sender) terms.push_back(add_move(id, {std::move(sent_[*step.sender])}));
    for (const Address& first : step.reads) {
      auto& term = terms.emplace_back();
      for (std::size_t i = 0; i < step.count; ++i) term.push_back(read(id, first + i));
    }
    if (terms.empty()) return;
    const bool copies = step.store && !step.sender;
    sent_[id] = terms.size() > 1 || copies ? add_move(id, std::move(terms)) : terms.front();
    for (std::size_t i = 0; step.store && i < step.count; ++i) write(id, *step.store + i, sent_[id][i]);
  }

  DatumId read(StepId id, Address address) {
    const Step& step = algo_->steps[id];
    Cell& cell = cells_[step.gpu][address];
    if (cell.datum == kUnlimited && !flaw_)
      flaw_ = {step.where,
               fmt::format("{} reads {} before any step has written it", step.name(), chunk_name(step.gpu, address))};
    if (cell.writer) require_order(*cell.writer, id, address);
    cell.readers.push_back(id);
    return cell.datum;
  }

  void write(StepId id, Address address, DatumId datum) {
    Cell& cell = cells_[algo_->steps[id].gpu][address];
    if (cell.writer) require_order(*cell.writer, id, address);
    for (const StepId reader : cell.readers) require_order(reader, id, address);
    flow_.data[datum].address = address;
    flow_.data[datum].generation = cell.writes;
    cell = {datum, cell.writes + 1, id, {}};
  }

  void require_order(StepId earlier, StepId later, Address address) {
    if (flaw_ || order_.precedes(earlier, later)) return;
    const Step& step = algo_->steps[later];
    flaw_ = {step.where, fmt::format("{} and {} race on {}", algo_->steps[earlier].name(), step.name(),
                                     chunk_name(step.gpu, address))};
  }

  /// What a chunk of the output must add up, sorted.
  [[nodiscard]] std::vector<Contribution> wanted(std::size_t gpu, std::size_t chunk) const {
    const std::size_t share = algo_->output_chunks / algo_->gpus;
    if (algo_->collective == Pattern::all_gather) return {{chunk / share, chunk % share}};
    if (algo_->collective == Pattern::all_to_all) return {{chunk / share, gpu * share + chunk % share}};
    std::vector<Contribution> terms(algo_->gpus);
    for (std::size_t other = 0; other < terms.size(); ++other)
      terms[other] = {other, algo_->collective == Pattern::all_reduce ? chunk : gpu * algo_->output_chunks + chunk};
    return terms;
  }

  /// Sorted. It stops at twice as many as a right sum has, since a wrong one can double with each step.
  [[nodiscard]] std::vector<Contribution> held(DatumId id) const {
    std::vector<Contribution> terms;
    for (std::vector<DatumId> open{id}; !open.empty() && terms.size() < 2 * algo_->gpus;) {
      const DatumId next = origin(open.back());
      open.pop_back();
      if (next == kUnlimited) {
        terms.push_back(kUnwritten);
      } else if (const Datum& datum = flow_.data[next]; datum.move) {
        for (const auto& term : flow_.moves[*datum.move].from) open.push_back(term[datum.index]);
      } else {
        terms.emplace_back(datum.gpu, datum.index);
      }
    }
    std::ranges::sort(terms);
    return terms;
  }

  /// Unlike the check of the goal that follows, this one also asks for a GPU's own chunks, and can name steps.
  void finish(std::size_t gpu, std::size_t chunk) {
    const Cell& cell = cells_[gpu][algo_->address(gpu, Area::output, chunk)];
    const bool as_on_first_gpu = algo_->collective == Pattern::all_reduce && gpu > 0 &&
                                 origin(cell.datum) == origin(cells_[0][{Area::output, chunk}].datum);
    if (!as_on_first_gpu && held(cell.datum) != wanted(gpu, chunk)) reject_chunk(gpu, chunk, cell);
    flow_.data[cell.datum].output = chunk;
  }

  [[noreturn]] void reject_chunk(std::size_t gpu, std::size_t chunk, const Cell& cell) const {
    const Step* writer = cell.writer ? &algo_->steps[*cell.writer] : nullptr;
    std::string text = fmt::format("the schedule misses its goal, {}: {} would hold {}, and should hold {}",
                                   name_of(algo_->collective), chunk_name(gpu, {Area::output, chunk}),
                                   describe_sum(held(cell.datum)), describe_sum(wanted(gpu, chunk)));
    if (writer != nullptr) text += fmt::format("; {} writes it last", writer->name());
    if (flaw_) throw InputError(flaw_->where, text + "; " + flaw_->text);
    throw InputError(writer != nullptr ? writer->where : algo_->where, text);
  }

  const Algo* algo_;
  StepOrder order_;
  Flow flow_;
  std::vector<DatumId> origins_;  // of each datum: the sum or the input that it is a copy of
  std::vector<std::map<Address, Cell>> cells_;
  std::vector<std::vector<DatumId>> sent_;  // by each step
  std::optional<Flaw> flaw_;  // the first. It waits, so that the message can say what it does to the result
};

}  // namespace

Flow follow(const Algo& algo) { return Follower(algo).run(); }

}  // namespace xferlab::interop::msccl
