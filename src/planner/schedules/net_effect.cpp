// A digest is a sum of terms, each a count of bytes times a hash of what happens to them. Cutting a transfer only
// splits a term, so the cost is a few additions for each block.

#include "planner/schedules/net_effect.hpp"

#include <zlib.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <map>
#include <set>

#include "model/limits.hpp"
#include "model/recipe.hpp"
#include "planner/schedules/byte_tracer.hpp"

namespace xferlab::planner {
namespace {

using Digest = std::uint64_t;

Digest digest_of(std::string_view name) {
  return scramble(crc32_z(0, reinterpret_cast<const Bytef*>(name.data()), name.size()) + 1);
}

/// Odd, so that no count of bytes makes a term vanish.
Digest combined(Digest first, Digest second) { return scramble(scramble(first) + second) | 1U; }

/// Untimed work is other work than the same, timed.
Digest weight_of(const Transfer& transfer) { return transfer.background ? digest_of("background") | 1U : 1; }

class PlaceDigests {
 public:
  Digest of(const Place& place) {
    const auto [entry, fresh] = known_.try_emplace(place);
    if (fresh) {
      const Place plain = place.memory == MemoryKind::pinned ? place.any_memory() : place;  // a host's default
      entry->second = digest_of(to_string(plain.as_named()));
    }
    return entry->second;
  }

 private:
  std::map<Place, Digest> known_;
};

/// Where some bytes began. Those of a sum began in several places, whose digests are added.
struct OriginDigest {
  Digest places = 0;
  bool summed = false;

  [[nodiscard]] Digest arriving_at(Digest place, Digest dtype) const {
    return combined(summed ? combined(places, dtype) : places, place);
  }
};

/// The bytes that a run starts from, each counted once. They tell an all-gather from an all-to-all.
class Inputs {
 public:
  void add(const Span& start, Bytes bytes, Digest place) { ranges_.push_back({start, bytes, place}); }

  Digest digest() && {
    std::ranges::sort(ranges_, {}, &InputRange::start);
    const Digest input = digest_of("input");
    Digest sum = 0;
    Span counted_to;
    for (const auto& [start, bytes, place] : ranges_) {
      const Span end{start.buffer, start.offset + bytes};
      if (end <= counted_to) continue;
      sum += (end.offset - std::max(start, counted_to).offset) * combined(input, place);
      counted_to = end;
    }
    return sum;
  }

 private:
  struct InputRange {
    Span start;
    Bytes bytes = 0;
    Digest place = 0;
  };

  std::vector<InputRange> ranges_;
};

/// Digests a schedule's transfers, one after another.
class EffectDigest {
 public:
  explicit EffectDigest(const Schedule& schedule)
      : schedule_(&schedule),
        dtype_(digest_of(name_of(schedule.numbers.type))),
        readers_(schedule.buffers.size()),
        relays_(schedule.buffers.size()),
        tracer_(schedule, passes_bytes_on(schedule),
                {std::bind_front(&EffectDigest::add_input, this), std::bind_front(&EffectDigest::add_arrival, this)}) {
    PlaceDigests digests;
    for (const Buffer& buffer : schedule.buffers) places_.push_back(digests.of(buffer.place));
    for (const Transfer& transfer : schedule.transfers) {
      for (const Span& span : transfer.from) ++readers_[span.buffer];
    }
    for (const Transfer& transfer : schedule.transfers) {
      for (const Span& span : transfer.to) {
        if (readers_[span.buffer] != 0 || transfer.exchanges()) relays_[span.buffer] = true;
      }
      if (transfer.exchanges()) relays_[transfer.from.front().buffer] = true;
    }
  }

  void apply(TransferId id) {
    const Transfer& transfer = schedule_->transfers[id];
    const Digest weight = weight_of(transfer);
    if (const Compute* compute = transfer.compute()) {
      const auto nanoseconds = static_cast<std::uint64_t>(std::llround(compute->time.count() * 1e3));
      add_work(digest_of("compute"), digest_of(to_string(compute->on)), weight * nanoseconds);
    }
    if (const Chase* chase = transfer.chase())
      add_work(digest_of("load"), digest_of(to_string(chase->by)), chase->loads);
    if (transfer.bytes == 0) return;
    if (transfer.to.empty()) {
      for (const Span& span : transfer.from) add_work(read_, places_[span.buffer], weight * transfer.bytes);
      return;
    }
    if (!transfer.shape || takes_rows(transfer, *transfer.shape)) {
      tracer_.apply(id, transfer);
      return;
    }
    Transfer one_run = transfer;
    one_run.shape.reset();
    tracer_.apply(id, one_run);
  }

  NetEffect finish(std::uint64_t repeat) && {
    tracer_.finish();
    const Digest inputs = std::move(inputs_).digest();
    return {inputs + repeat * effect_.delivered, inputs + repeat * effect_.held};
  }

 private:
  /// Work that leaves no bytes anywhere.
  void add_work(Digest kind, Digest place, std::uint64_t amount) {
    effect_.delivered += amount * combined(kind, place);
    effect_.held += amount * combined(kind, place);
  }

  void add_input(BufferId buffer, const Stripes& bytes) {
    for (Bytes row = 0; row < bytes.count; ++row)
      inputs_.add({buffer, bytes.row(row).begin}, bytes.width, places_[buffer]);
  }

  /// Bytes that are overwritten unread still count, since `times` asks for that work.
  void add_arrival(const Arrival& arrival) {
    OriginDigest origin{0, arrival.origins.size() > 1};
    for (const ByteOrigin& one : arrival.origins) origin.places += one.buffer ? places_[*one.buffer] : fill_;
    const Digest term = arrival.bytes.bytes() * weight_of(schedule_->transfers[arrival.by]) *
                        origin.arriving_at(places_[arrival.buffer], dtype_);
    if (!arrival.passed_on) effect_.delivered += term;
    if (!arrival.replaced) effect_.held += term;
  }

  /// Whether a strided copy is followed row by row. If not, it counts as one run of as many bytes.
  bool takes_rows(const Transfer& transfer, const Shape& shape) {
    const auto relays = [this](const Span& span) { return relays_[span.buffer]; };
    const Span& source = transfer.from.front();
    // It matters where rows lie only if other transfers may touch them.
    if (readers_[source.buffer] == 1 && !relays(source) && std::ranges::none_of(transfer.to, relays)) return false;
    if (shape.row_count() > rows_left_) {
      add_layout(transfer, shape);
      return false;
    }
    rows_left_ -= shape.row_count();
    return true;
  }

  /// Rows that are too many to follow are the same work only as rows that lie just as they do.
  void add_layout(const Transfer& transfer, const Shape& shape) {
    Digest layout = digest_of("layout");
    for (const Axis& axis : {shape.rows, shape.planes})
      layout = combined(combined(combined(layout, axis.count), axis.from_pitch), axis.to_pitch);
    for (const auto* side : {&transfer.from, &transfer.to}) {
      for (const Span& span : *side) layout = combined(combined(layout, span.buffer), span.offset);
    }
    add_work(layout, shape.width, 1);
  }

  const Schedule* schedule_;
  Digest dtype_;
  Digest fill_ = digest_of("fill");
  Digest read_ = digest_of("read");
  std::vector<Digest> places_;        // of each buffer
  std::vector<std::size_t> readers_;  // how many transfers read each
  std::vector<bool> relays_;          // whether each is both read and written
  Bytes rows_left_ = limits::kLoneRows;
  Inputs inputs_;
  NetEffect effect_;  // of one repeat, without the inputs
  ByteTracer tracer_;
};

}  // namespace

std::optional<NetEffect> net_effect(const Goal& goal, const Case& point) {
  const Blocks blocks = blocks_of(point.settings);
  if (goal.needs.empty() || blocks.sizes) return std::nullopt;
  PlaceDigests digests;
  std::vector<Digest> known(goal.ranks.size());  // a pair of ranks needs only two of them
  const auto place_of = [&](const Span& span) {
    const std::size_t rank = Goal::rank_of(span);
    if (known[rank] == 0) known[rank] = digests.of(goal.ranks[rank]);
    return known[rank];
  };
  OriginDigest everyone{0, true};
  for (std::size_t rank = 0; is_reduction(goal.pattern) && rank < known.size(); ++rank)
    everyone.places += place_of(goal.input(rank));
  const Digest dtype = digest_of(name_of(goal.dtype));
  Inputs inputs;
  std::set<Span> summed;
  Digest arrivals = 0;
  for (const Need& need : goal.needs) {
    const OriginDigest origin = need.summed ? everyone : OriginDigest{place_of(need.from)};
    arrivals += need.bytes * origin.arriving_at(place_of(need.to), dtype);
    if (need.summed && !summed.insert(need.from).second) continue;
    for (const Span& source : goal.sources(need)) inputs.add(source, need.bytes, place_of(source));
  }
  const Digest digest = std::max<std::uint64_t>(1, blocks.count) * point.settings.row_count() *
                        (std::move(inputs).digest() + point.settings.repeat * arrivals);
  return NetEffect{digest, digest};
}

NetEffect net_effect(const Schedule& schedule, const Case& point) {
  EffectDigest listed(schedule);
  // A step's goal says which of its bytes are wanted, and counts its repeats.
  std::map<std::size_t, Digest> steps;
  for (TransferId id = 0; id < schedule.transfers.size(); ++id) {
    const Transfer& transfer = schedule.transfers[id];
    if (!point.listed || !point.listed->patterns.contains(transfer.entry)) {
      listed.apply(id);
    } else if (!steps.contains(transfer.entry)) {
      const Case& step = *point.listed->patterns.at(transfer.entry);
      const NetEffect own = net_effect(goal_of(step).value_or(Goal{}), step).value_or(NetEffect{});
      steps[transfer.entry] = weight_of(transfer) * own.delivered;
    }
  }
  NetEffect effect = std::move(listed).finish(schedule.replayed ? 1 : point.settings.repeat);
  for (const auto& [entry, digest] : steps) effect = {effect.delivered + digest, effect.held + digest};
  return effect;
}

}  // namespace xferlab::planner
