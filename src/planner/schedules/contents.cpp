#include "planner/schedules/contents.hpp"

#include <fmt/format.h>
#include <algorithm>

namespace xferlab::planner {

Contents::Contents(const Schedule& schedule, std::uint64_t salt, Visit on_overwrite, Rewrite on_rewrite)
    : schedule_(&schedule),
      salt_(salt),
      on_overwrite_(std::move(on_overwrite)),
      on_rewrite_(std::move(on_rewrite)),
      written_(written_buffers(schedule)) {
  for (BufferId id = 0; id < schedule.buffers.size(); ++id)
    buffers_.emplace_back(schedule.buffers[id].guarded_bytes(), State{first_content(id), std::nullopt});
}

void Contents::mark_read(BufferId id, const Stripes& bytes) {
  if (!written_[id]) return;
  buffers_[id].update(bytes, [](const Stripes& /*piece*/, State& state) {
    (state.writer ? state.passed_on : state.read_first) = true;
  });
}

std::vector<Contents::Part> Contents::read(const Span& span, Bytes bytes) {
  const Stripes run{kGuardBytes + span.offset, bytes};
  mark_read(span.buffer, run);
  std::vector<Extent> pieces;
  buffers_[span.buffer].read(
      run, [&](const Stripes& piece, const State& state) { carry(piece, state.content, run, {0, bytes}, pieces); });
  const std::size_t whole_pieces = pieces.size();
  std::vector<Part> parts;
  for (Extent& one : plain_runs(std::move(pieces))) parts.push_back({one.begin, one.end, std::move(one.content)});
  lone_.add(parts.size() - whole_pieces);
  return parts;
}

void Contents::write(BufferId id, const Stripes& bytes, const Content& content, TransferId writer) {
  if (on_overwrite_)
    buffers_[id].read(bytes, [&](const Stripes& piece, const State& old) { on_overwrite_(id, piece, old); });
  buffers_[id].update(bytes, [&](const Stripes& piece, State& state) {
    if (on_rewrite_ && holds_same(piece, state.content, content)) on_rewrite_(writer, state);
    state.content = content;
    state.writer = writer;
    state.passed_on = false;
  });
}

void Contents::write(const Span& span, const std::vector<Part>& parts, TransferId writer) {
  const Bytes start = kGuardBytes + span.offset;
  for (const auto& part : parts)
    write(span.buffer, {start + part.begin, part.end - part.begin}, part.content.moved(0, start), writer);
}

void Contents::copy(TransferId id, const Transfer& transfer) {
  const Span& source = transfer.from.front();
  std::vector<Extent> landed;
  const Shape shape = transfer.shape ? *transfer.shape : Shape{transfer.bytes, {}, {}};
  shape.for_each_plane(kGuardBytes + source.offset, 0, [&](const Stripes& from, const Stripes& to) {
    mark_read(source.buffer, from);
    const std::size_t before = landed.size();
    buffers_[source.buffer].read(
        from, [&](const Stripes& piece, const State& state) { carry(piece, state.content, from, to, landed); });
    if (transfer.shape) lone_.add(landed.size() - before - 1);
  });
  for (const Span& span : transfer.to) {
    const Bytes start = kGuardBytes + span.offset;
    for (const Extent& extent : landed) {
      Stripes bytes = extent.stripes();
      bytes.begin += start;
      write(span.buffer, bytes, extent.content.moved(0, start), id);
    }
  }
}

std::vector<Contents::Part> Contents::add(const std::vector<Part>& left, const std::vector<Part>& right,
                                          TransferId id) {
  std::vector<Part> sum;
  for (auto a = left.begin(), b = right.begin(); a != left.end();) {
    Part& part = sum.emplace_back(Part{std::max(a->begin, b->begin), std::min(a->end, b->end), a->content});
    part.content.add(b->content);
    const auto& terms = part.content.terms;
    most_terms_ = std::max(most_terms_, terms.size());
    const bool holds_fill = schedule_->numbers.type == ElementType::f32;
    if (terms.size() > kMaxTerms || std::ranges::count(terms, kFillSeed, &Term::seed) > (holds_fill ? 1 : 0)) {
      throw Unsupported(
          fmt::format("{} cannot be validated: a sum is exact for at most {} sources in all, of which {} may be a fill",
                      describe_transfer(*schedule_, id), kMaxTerms, holds_fill ? "one" : "none"));
    }
    if (a->end == part.end) ++a;
    if (b->end == part.end) ++b;
  }
  return sum;
}

void Contents::apply(TransferId id, const Transfer& transfer) {
  if (transfer.to.empty()) return;
  if (transfer.from.size() == 1 && !transfer.exchanges()) {
    copy(id, transfer);
    return;
  }
  std::vector<Part> data{{0, transfer.bytes, {{{kFillSeed, 0}}, schedule_->numbers}}};
  for (std::size_t i = 0; i < transfer.from.size(); ++i) {
    auto parts = read(transfer.from[i], transfer.bytes);
    data = i == 0 ? std::move(parts) : add(data, parts, id);
  }
  if (transfer.exchanges()) write(transfer.from.front(), read(transfer.to.front(), transfer.bytes), id);
  for (const auto& span : transfer.to) write(span, data, id);
}

Contents final_contents(const Schedule& schedule) {
  Contents contents(schedule, 0);
  for (TransferId id = 0; id < schedule.transfers.size(); ++id) contents.apply(id);
  return contents;
}

void require_validation(const Schedule& schedule) {
  Contents contents(schedule, 0);
  for (TransferId id = 0; id < schedule.transfers.size(); ++id) {
    const Transfer& transfer = schedule.transfers[id];
    contents.apply(id);
    if (!transfer.to.empty()) continue;
    for (const Span& span : transfer.from) contents.read(span, transfer.bytes);
  }
}

std::optional<TransferId> find_round_trip(const Schedule& schedule, const RepeatTest& repeats) {
  std::optional<TransferId> found;
  Contents contents(schedule, 0, {}, [&](TransferId writer, const Contents::State& old) {
    if (!old.writer || !repeats(*old.writer, writer)) found = writer;
  });
  for (TransferId id = 0; id < schedule.transfers.size() && !found; ++id) contents.apply(id);
  for (BufferId id = 0; id < schedule.buffers.size() && !found; ++id) {
    const Content first = contents.first_content(id);
    contents.of(id).read({0, contents.of(id).size()}, [&](const Stripes& piece, const Contents::State& state) {
      if (state.writer && holds_same(piece, state.content, first)) found = state.writer;
    });
  }
  return found;
}

}  // namespace xferlab::planner
