#include "planner/schedules/byte_tracer.hpp"

#include <algorithm>
#include <utility>

#include "model/limits.hpp"

namespace xferlab::planner {
namespace {

/// Where those bytes began, in the buffer of one term, if they were rows of one pitch there.
std::optional<Stripes> origin_of(Stripes bytes, const Skip& skip, const Term& term) {
  if (skip.period != 0 && (bytes.count > 1 || before_skip(skip, bytes.begin, bytes.width) < bytes.width)) {
    if (bytes.count == 1 && bytes.width % skip.period == 0)
      bytes = {bytes.begin, skip.period, bytes.width / skip.period, skip.period};
    if (bytes.pitch != skip.period || before_skip(skip, bytes.begin, bytes.width) < bytes.width) return std::nullopt;
    bytes.pitch += skip.step;
    if (bytes.pitch < bytes.width || bytes.pitch > limits::kSize) return std::nullopt;
  }
  bytes.begin += term.shift + skipped_at(skip, bytes.begin) - kGuardBytes;
  return bytes;
}

Stripes without_guard(Stripes bytes) {
  bytes.begin -= kGuardBytes;
  return bytes;
}

}  // namespace

bool passes_bytes_on(const Schedule& schedule) {
  std::vector<bool> written(schedule.buffers.size());
  const auto is_written = [&written](const Span& span) { return written[span.buffer]; };
  for (const Transfer& transfer : schedule.transfers) {
    if (std::ranges::any_of(transfer.from, is_written)) return true;
    if (transfer.exchanges() && is_written(transfer.to.front())) return true;
    if (transfer.exchanges()) written[transfer.from.front().buffer] = true;
    for (const Span& span : transfer.to) written[span.buffer] = true;
  }
  return false;
}

ByteTracer::ByteTracer(const Schedule& schedule, bool follows, Observer observer) : observer_(std::move(observer)) {
  if (!follows) return;
  contents_.emplace(schedule, 0, [this](BufferId buffer, const Stripes& piece, const Contents::State& old) {
    settle(buffer, piece, old, true);
  });
  written_ = written_buffers(schedule);
  for (BufferId id = 0; id < schedule.buffers.size(); ++id)
    by_seed_[contents_->first_content(id).terms.front().seed] = id;
}

void ByteTracer::apply(TransferId id, const Transfer& transfer) {
  const auto take = [&](const Span& span) {
    if (contents_ && written_[span.buffer]) return;  // its contents will say which bytes were read first
    transfer.for_each_plane(&Axis::from_pitch, span.offset,
                            [&](const Stripes& bytes) { observer_.input(span.buffer, bytes); });
  };
  std::ranges::for_each(transfer.from, take);
  if (transfer.exchanges()) take(transfer.to.front());
  if (contents_) {
    contents_->apply(id, transfer);
    return;
  }
  arrive_directly(id, transfer, transfer.from, transfer.to);
  if (transfer.exchanges()) arrive_directly(id, transfer, transfer.to, transfer.from);
}

void ByteTracer::finish() {
  for (BufferId id = 0; contents_ && id < written_.size(); ++id) {
    if (!written_[id]) continue;
    contents_->of(id).read({0, contents_->of(id).size()}, [&](const Stripes& piece, const Contents::State& state) {
      if (state.read_first) observer_.input(id, without_guard(piece));
      settle(id, piece, state, false);
    });
  }
}

void ByteTracer::arrive_directly(TransferId id, const Transfer& transfer, std::span<const Span> from,
                                 std::span<const Span> to) {
  const auto shifted = [](Stripes bytes, const Span& start) {
    bytes.begin += start.offset;
    return bytes;
  };
  const auto arrive = [&](const Stripes& source, const Stripes& destination) {
    arrival_.by = id;
    arrival_.origins.assign(from.empty() ? 1 : 0, {});
    for (const Span& span : from) arrival_.origins.push_back({span.buffer, shifted(source, span)});
    for (const Span& span : to) {
      arrival_.buffer = span.buffer;
      arrival_.bytes = shifted(destination, span);
      observer_.arrival(arrival_);
    }
  };
  transfer.shape ? transfer.shape->for_each_plane(0, 0, arrive) : arrive({0, transfer.bytes}, {0, transfer.bytes});
}

void ByteTracer::settle(BufferId buffer, const Stripes& guarded, const Contents::State& state, bool overwritten) {
  if (!state.writer) return;
  Arrival arrival{*state.writer, buffer, without_guard(guarded), {}, state.passed_on, state.passed_on && overwritten};
  for (const Term& term : state.content.terms) {
    ByteOrigin& origin = arrival.origins.emplace_back();
    if (term.seed != kFillSeed) origin = {by_seed_.at(term.seed), origin_of(guarded, state.content.skip, term)};
  }
  observer_.arrival(arrival);
}

}  // namespace xferlab::planner
