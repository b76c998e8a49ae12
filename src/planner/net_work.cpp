#include "planner/net_work.hpp"

#include <algorithm>
#include <set>

#include "model/limits.hpp"
#include "planner/schedules/byte_tracer.hpp"

namespace xferlab::planner {
namespace {

/// The places of some spans of a goal, each once.
std::vector<Place> rank_ends(const Goal& goal, const std::vector<Span>& spans) {
  std::vector<Place> places;
  places.reserve(spans.size());
  for (const Span& span : spans) places.push_back(goal.ranks[Goal::rank_of(span)].any_memory());
  std::ranges::sort(places);
  places.erase(std::unique(places.begin(), places.end()), places.end());
  return places;
}

void add_goal(Goal goal, std::uint64_t blocks, std::uint64_t repeats, machine::NetWork& work) {
  std::ranges::stable_sort(goal.needs, {}, &Need::from);
  for (auto need = goal.needs.begin(); need != goal.needs.end();) {
    const Bytes bytes = need->bytes * blocks;
    const std::vector<Span> sources = goal.sources(*need);
    std::vector<Span> destinations;
    for (const Span first = need->from; need != goal.needs.end() && need->from == first; ++need)
      destinations.push_back(need->to);
    // Each repeat reads the same inputs, and has outputs of its own.
    for (const Span& span : sources) work.memory[goal.ranks[Goal::rank_of(span)]] += bytes;
    for (const Span& span : destinations) work.memory[goal.ranks[Goal::rank_of(span)]] += bytes * repeats;
    machine::SharedBytes shared{rank_ends(goal, sources), rank_ends(goal, destinations), bytes * repeats};
    if (shared.from.size() == 1 && shared.to.size() == 1) {
      work.direct[{shared.from.front(), shared.to.front()}] += shared.bytes;
    } else {
      work.shared.push_back(std::move(shared));
    }
  }
}

/// Whether it is timed, and no goal says what it is for.
bool stands_alone(const Transfer& transfer, const Case& point) {
  return !transfer.background && !(point.listed && point.listed->patterns.contains(transfer.entry));
}

/// Counts the bytes of memory that are touched, each once.
class TouchedBytes {
 public:
  void add(BufferId buffer, const Stripes& bytes) {
    if (!bytes.has_gaps()) {
      runs_.emplace_back(Span{buffer, bytes.begin}, bytes.bytes());
      return;
    }
    rows_.try_emplace({buffer, bytes.pitch}, 2 * limits::kSize, false).first->second.assign(bytes, true);
  }

  /// Of a buffer that is touched with several pitches, only the one that touches most counts. A bound may be too low.
  void add_to(machine::NetWork& work, const Schedule& schedule, std::uint64_t times) && {
    std::vector<Bytes> counts(schedule.buffers.size());
    std::ranges::sort(runs_);
    Span counted_to;
    for (const auto& [start, bytes] : runs_) {
      const Span begin = std::max(start, counted_to);
      counted_to = std::max(begin, Span{start.buffer, start.offset + bytes});
      counts[start.buffer] += counted_to.offset - begin.offset;
    }
    for (auto& [key, touched] : rows_) {
      // Tracing may cut a row off from the others.
      const auto buffer_of = [](const auto& run) { return run.first.buffer; };
      for (const auto& [start, bytes] : std::ranges::equal_range(runs_, key.first, {}, buffer_of))
        touched.assign({start.offset, bytes}, true);
      Bytes count = 0;
      touched.read({0, touched.size()},
                   [&count](const Stripes& piece, bool is_touched) { count += is_touched ? piece.bytes() : 0; });
      counts[key.first] = std::max(counts[key.first], count);
    }
    for (BufferId id = 0; id < counts.size(); ++id) {
      if (counts[id] != 0) work.memory[schedule.buffers[id].place] += counts[id] * times;
    }
  }

 private:
  std::vector<std::pair<Span, Bytes>> runs_;
  std::map<std::pair<BufferId, Bytes>, StridedMap<bool>> rows_;  // by buffer and pitch
};

/// Collects deliveries, and the bytes of memory that they touch.
class Deliveries {
 public:
  Deliveries(const Schedule& schedule, std::uint64_t repeats) : schedule_(&schedule), repeats_(repeats) {}

  void add(const Arrival& arrival) {
    written_.add(arrival.buffer, arrival.bytes);
    for (const auto& [buffer, bytes] : arrival.origins) {
      if (!buffer) continue;
      work_.direct[{end_of(*buffer), end_of(arrival.buffer)}] += arrival.bytes.bytes() * repeats_;
      if (bytes) read_.add(*buffer, *bytes);
    }
  }

  void add_read(const Transfer& transfer) {
    for (const Span& span : transfer.from) read_.add(span.buffer, {span.offset, transfer.bytes});
  }

  machine::NetWork finish() && {
    std::move(read_).add_to(work_, *schedule_, 1);
    std::move(written_).add_to(work_, *schedule_, repeats_);
    return std::move(work_);
  }

 private:
  [[nodiscard]] Place end_of(BufferId id) const { return schedule_->buffers[id].place.any_memory(); }

  const Schedule* schedule_;
  std::uint64_t repeats_;
  TouchedBytes read_;
  TouchedBytes written_;
  machine::NetWork work_;
};

/// What a transfer brings to a buffer is only on its way if any of it is passed on. The rest is padding.
machine::NetWork delivered_work(const Case& point, const Schedule& schedule, std::uint64_t repeats, bool as_scheduled) {
  Deliveries deliveries(schedule, repeats);
  const bool follows = !as_scheduled && passes_bytes_on(schedule);
  std::vector<Arrival> staying;
  std::set<std::pair<TransferId, BufferId>> passed_on;
  const auto arrive = [&](const Arrival& arrival) {
    if (!follows) {
      deliveries.add(arrival);
    } else if (arrival.passed_on) {
      passed_on.emplace(arrival.by, arrival.buffer);
    } else {
      staying.push_back(arrival);
    }
  };
  ByteTracer tracer(schedule, follows, {[](BufferId /*buffer*/, const Stripes& /*bytes*/) {}, arrive});
  for (TransferId id = 0; id < schedule.transfers.size(); ++id) {
    const Transfer& transfer = schedule.transfers[id];
    if (stands_alone(transfer, point)) transfer.to.empty() ? deliveries.add_read(transfer) : tracer.apply(id, transfer);
  }
  tracer.finish();
  for (const Arrival& arrival : staying) {
    if (!passed_on.contains({arrival.by, arrival.buffer})) deliveries.add(arrival);
  }
  return std::move(deliveries).finish();
}

}  // namespace

machine::NetWork net_work(const Case& point, std::optional<Goal> goal, const Schedule& schedule) {
  const Settings& settings = point.settings;
  if (settings.pattern == Pattern::latency || schedule.buffers.empty()) return {};
  // The trips of a ping-pong, and the copies of a profile, are the work itself.
  const bool as_scheduled = settings.collective() == Pattern::ping_pong || schedule.replayed;
  const std::uint64_t repeats = schedule.replayed ? 1 : settings.repeat;
  const Blocks blocks = blocks_of(settings);
  machine::NetWork work;
  if (goal && !as_scheduled && !blocks.sizes) {
    add_goal(std::move(*goal), std::max<std::size_t>(1, blocks.count) * settings.row_count(), repeats, work);
  } else {
    work = delivered_work(point, schedule, repeats, as_scheduled);
  }
  if (!point.listed) return work;
  for (const auto& [entry, step] : point.listed->patterns) {
    if (!step->settings.background)
      add_goal(goal_of(*step).value_or(Goal{}), step->settings.row_count(), repeats, work);
  }
  std::map<std::pair<Device, std::size_t>, Micros> busy;  // on a host, each queue has a processor of its own
  for (const Transfer& transfer : schedule.transfers) {
    const Compute* compute = transfer.compute();
    if (compute == nullptr || transfer.background) continue;
    Micros& own = busy[{compute->on, compute->on.is_host() ? transfer.group : 0}];
    own += compute->time * static_cast<double>(repeats);
    work.compute = std::max(work.compute, own);
  }
  return work;
}

std::map<std::pair<Device, Device>, Bytes> deliveries_of(const machine::NetWork& work) {
  std::map<std::pair<Device, Device>, Bytes> deliveries;
  for (const auto& [way, bytes] : work.direct) deliveries[{way.from.device, way.to.device}] += bytes;
  for (const machine::SharedBytes& shared : work.shared) {
    for (const Place& to : shared.to) deliveries[{shared.from.front().device, to.device}] += shared.bytes;
  }
  return deliveries;
}

std::vector<std::vector<CaseInfo*>> by_work(std::vector<PlannedCase>& cases) {
  const auto is_alike = [](const PlannedCase& a, const PlannedCase& b) {
    if (a.settings.collective() != Pattern::none) return true;
    const bool both_run = a.info.status == Status::ok && b.info.status == Status::ok;
    if (both_run && compute_times(a.dispatch()) != compute_times(b.dispatch())) return false;
    // Reads and fills deliver nothing, so their ends tell them apart.
    if (a.deliveries.empty() && b.deliveries.empty())
      return a.info.from == b.info.from && a.info.to == b.info.to && a.info.moved_bytes == b.info.moved_bytes;
    const auto& [own, other] = std::tie(a.info.ceiling.bound_us, b.info.ceiling.bound_us);
    return a.deliveries == b.deliveries && (!own || !other || own == other);
  };
  std::vector<const PlannedCase*> firsts;
  std::vector<std::vector<CaseInfo*>> groups;
  for (PlannedCase& one : cases) {
    const auto first = std::ranges::find_if(firsts, [&](const PlannedCase* other) { return is_alike(one, *other); });
    const auto group = static_cast<std::size_t>(first - firsts.begin());
    if (group == groups.size()) {
      firsts.push_back(&one);
      groups.emplace_back();
    }
    groups[group].push_back(&one.info);
  }
  return groups;
}

}  // namespace xferlab::planner
