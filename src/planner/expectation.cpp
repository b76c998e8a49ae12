#include "planner/expectation.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "model/interval_map.hpp"

namespace xferlab {
namespace {

struct State {
  Content content;
  std::optional<TransferId> writer;
  bool read_first = false;  // the run uses what these bytes hold before it
};

/// Part of a transfer's bytes. Positions in `content` count from the start of the transfer.
struct Part {
  Bytes begin = 0;
  Bytes end = 0;
  Content content;
};

std::uint32_t checksum_of(const Part& part) {
  constexpr Bytes kBlock = 16 * kKiB;
  constexpr Bytes kWord = sizeof(std::uint32_t);
  const Recipe recipe = part.content.recipe();
  std::vector<std::byte> block;
  std::uint32_t sum = 0;
  for (Bytes begin = part.begin; begin < part.end; begin += kBlock) {
    // A part may start or end inside a word. Zeros stand for the rest, which its neighbour adds.
    const Bytes length = std::min(kBlock, part.end - begin);
    block.assign(round_up(begin % kWord + length, kWord), std::byte{0});
    render(recipe, begin, std::span(block).subspan(begin % kWord, length));
    sum += checksum(block);
  }
  return sum;
}

class Interpreter {
 public:
  Interpreter(const Plan& plan, std::uint64_t salt)
      : plan_(&plan), salt_(scramble(salt)), floats_(std::ranges::any_of(plan.transfers, [](const Transfer& transfer) {
          return transfer.from.size() > 1;
        })) {
    for (BufferId id = 0; id < plan.buffers.size(); ++id) {
      buffers_.emplace_back(plan.buffers[id].guarded_bytes(), State{own_content(id), std::nullopt});
    }
  }

  Expectation run() {
    for (TransferId id = 0; id < plan_->transfers.size(); ++id) apply(id);
    for (BufferId id = 0; id < buffers_.size(); ++id) {
      if (!plan_->is_here(plan_->buffers[id].place.device)) continue;
      buffers_[id].read(0, buffers_[id].size(),
                        [&](Bytes begin, Bytes end, const State& state) { record(id, begin, end, state); });
    }
    std::ranges::stable_sort(result_.after, {}, [this](const ExpectedExtent& expected) {
      return expected.writer.value_or(plan_->transfers.size());
    });
    return std::move(result_);
  }

  std::optional<TransferId> find_restorer() {
    for (TransferId id = 0; id < plan_->transfers.size(); ++id) {
      if (!plan_->transfers[id].to.empty()) apply(id);  // a read changes nothing, and its checksum takes long
    }
    std::optional<TransferId> found;
    for (BufferId id = 0; id < buffers_.size() && !found; ++id) {
      buffers_[id].read(0, buffers_[id].size(), [&](Bytes /*begin*/, Bytes /*end*/, const State& state) {
        if (state.writer && state.content == own_content(id)) found = state.writer;
      });
    }
    return found;
  }

 private:
  [[nodiscard]] Content own_content(BufferId id) const { return {{{scramble(salt_ + id) | 1U, 0}}, floats_}; }

  void record(BufferId id, Bytes begin, Bytes end, const State& state) {
    Content before = own_content(id);
    if (state.writer && !state.read_first) {
      before = state.content;
      before.inverted = true;
    }
    Extent* last = result_.before.empty() ? nullptr : &result_.before.back();
    if (last != nullptr && last->buffer == id && last->content == before) {
      last->end = end;
    } else {
      result_.before.push_back({id, begin, end, before});
    }
    ExpectedExtent* previous = result_.after.empty() ? nullptr : &result_.after.back();
    if (previous != nullptr && previous->extent.buffer == id && previous->writer == state.writer &&
        previous->extent.content == state.content) {
      previous->extent.end = end;
    } else {
      result_.after.push_back({{id, begin, end, state.content}, state.writer});
    }
  }

  std::vector<Part> read(const Span& span, Bytes bytes) {
    const Bytes start = kGuardBytes + span.offset;
    auto& buffer = buffers_[span.buffer];
    buffer.update(start, start + bytes, [](State& state) { state.read_first = state.read_first || !state.writer; });
    std::vector<Part> parts;
    buffer.read(start, start + bytes, [&](Bytes begin, Bytes end, const State& state) {
      parts.push_back({begin - start, end - start, state.content.moved(start, 0)});
    });
    return parts;
  }

  void write(const Span& span, const std::vector<Part>& parts, TransferId writer) {
    const Bytes start = kGuardBytes + span.offset;
    for (const auto& part : parts) {
      const Content content = part.content.moved(0, start);
      buffers_[span.buffer].update(start + part.begin, start + part.end, [&](State& state) {
        state.content = content;
        state.writer = writer;
      });
    }
  }

  [[nodiscard]] std::vector<Part> add(const std::vector<Part>& left, const std::vector<Part>& right,
                                      TransferId id) const {
    std::vector<Part> sum;
    for (auto a = left.begin(), b = right.begin(); a != left.end();) {
      Part& part = sum.emplace_back(Part{std::max(a->begin, b->begin), std::min(a->end, b->end), a->content});
      auto& terms = part.content.terms;
      terms.insert(terms.end(), b->content.terms.begin(), b->content.terms.end());
      if (terms.size() > kMaxTerms || std::ranges::count(terms, kFillSeed, &Term::seed) > 1) {
        throw Unsupported(fmt::format(
            "{} cannot be validated: a sum is exact for at most {} sources in all, of which one may be a fill",
            describe_transfer(*plan_, id), kMaxTerms));
      }
      if (a->end == part.end) ++a;
      if (b->end == part.end) ++b;
    }
    return sum;
  }

  void apply(TransferId id) {
    const Transfer& transfer = plan_->transfers[id];
    if (transfer.to.empty()) {
      for (const auto& span : transfer.from) {
        if (!plan_->is_here(transfer.carrier.by)) continue;
        for (const auto& part : read(span, transfer.bytes)) result_.checksums[id] += checksum_of(part);
      }
      return;
    }
    std::vector<Part> data{{0, transfer.bytes, {{{kFillSeed, 0}}, floats_}}};
    for (std::size_t i = 0; i < transfer.from.size(); ++i) {
      auto parts = read(transfer.from[i], transfer.bytes);
      data = i == 0 ? std::move(parts) : add(data, parts, id);
    }
    if (transfer.exchange) write(transfer.from.front(), read(transfer.to.front(), transfer.bytes), id);
    for (const auto& span : transfer.to) write(span, data, id);
  }

  const Plan* plan_;
  std::uint64_t salt_;
  bool floats_;
  std::vector<IntervalMap<State>> buffers_;
  Expectation result_;
};

}  // namespace

Expectation expect(const Plan& plan, std::uint64_t salt) { return Interpreter(plan, salt).run(); }

std::optional<TransferId> find_restorer(const Plan& plan) { return Interpreter(plan, 0).find_restorer(); }

}  // namespace xferlab
