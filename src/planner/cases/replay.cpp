#include "planner/cases/replay.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <bit>
#include <map>

#include "model/limits.hpp"
#include "model/profile.hpp"
#include "parser/keys.hpp"
#include "planner/cases/placement.hpp"

namespace xferlab::planner {
namespace {

void require_replayable(const Settings& settings, EngineKind profiled) {
  for (const char* name : {"blocks", "from_offset", "to_offset", "goal", "repeat"}) {
    if (parser::is_set(*parser::find_key(name), settings))
      throw Unsupported(fmt::format("a profile says what its copies move, so they take no '{}'", name));
  }
  // A kernel, for one, would make all of a queue's copies at its launch.
  if (settings.pace == Pace::recorded && settings.engine != profiled)
    throw Unsupported(fmt::format("only engine {} keeps the recorded pace", name_of(profiled)));
  for (const char* name : {"prelaunch", "graph"}) {
    if (settings.pace == Pace::recorded && parser::is_set(*parser::find_key(name), settings))
      throw Unsupported(fmt::format("'{}' starts all the copies at once, so they cannot keep the recorded pace", name));
  }
}

class Replayer {
 public:
  Replayer(const SweepPoint& point, const Topology& topology)
      : settings_(&point.settings), profile_(point.source->profile.get()), topology_(&topology) {}

  void complete(Case& whole) {
    choose_copies();
    number_gpus();
    size_lanes();
    Schedule& schedule = made_.schedule;
    schedule.replayed = true;
    schedule.transfers.reserve(copies_.size());
    made_.own_settings.reserve(copies_.size());
    for (const ProfiledCopy* copy : copies_) add_transfer(*copy);
    add_notes();
    whole.notes.stand_in = stand_in_;
    whole.listed = std::make_shared<const Listed>(std::move(made_));
  }

 private:
  static constexpr Bytes kAlignment = 256;
  /// Of one device's memory, unless single copies need more.
  static constexpr Bytes kMostRoom = 4 * kGiB;

  /// One stream's copies from one place to another. They follow one another through a pair of buffers, and start again
  /// at the front when those are full.
  struct Lane {
    Bytes wanted = 0;
    Bytes largest = 0;
    Bytes room = 0;
    Bytes used = 0;
    std::size_t lap = 0;
    BufferId source = 0;  // the destination is the next
  };
  using LaneKey = std::tuple<std::uint32_t, Place, Place>;

  void note(std::string text) { made_.schedule.notes.push_back(std::move(text)); }

  void choose_copies() {
    copies_ = profile_->chosen_copies(*settings_);
    unsized_ = std::erase_if(copies_, [](const ProfiledCopy* copy) { return copy->bytes == 0; });
    if (copies_.empty()) throw Unsupported("'window' and 'stream' choose no copy with a size");
    if (unsized_ != 0 || profile_->lacks_copies)
      stand_in_ = "only those copies whose size and direction the profile gives";
    if (copies_.size() <= limits::kReplayedCopies) return;
    const auto next = std::chrono::floor<std::chrono::microseconds>(copies_[limits::kReplayedCopies]->start);
    stand_in_ = fmt::format("the first {} of {} copies", limits::kReplayedCopies, copies_.size());
    note(fmt::format("only {} are replayed, which is the limit; --set window={}us.. goes on from there", stand_in_,
                     next.count()));
    copies_.resize(limits::kReplayedCopies);
    copies_.shrink_to_fit();
  }

  void number_gpus() {
    for (const ProfiledCopy* copy : copies_) {
      gpus_.try_emplace(copy->from_gpu);
      gpus_.try_emplace(copy->to_gpu);
    }
    std::size_t next = 0;
    for (auto& entry : gpus_) entry.second = next++;
  }

  [[nodiscard]] Place place_of(ProfiledMemory memory, std::uint16_t recorded_gpu) const {
    Place place = located({gpu(gpus_.at(recorded_gpu))}, *topology_);
    if (memory == ProfiledMemory::managed) place.memory = MemoryKind::managed;
    if (is_on_gpu(memory)) return place;
    const std::size_t near =
        topology_->has(place.device) ? topology_->gpu_info(place.device).nearest_host.value_or(0) : 0;
    return located({host(near), memory == ProfiledMemory::pageable ? MemoryKind::pageable : MemoryKind::pinned},
                   *topology_);
  }

  Lane& lane_of(const ProfiledCopy& copy) {
    return lanes_[{copy.stream, place_of(copy.from, copy.from_gpu), place_of(copy.to, copy.to_gpu)}];
  }

  /// A power of two, so that a little more or less free memory does not change the plan.
  [[nodiscard]] Bytes room_on(Device device) const {
    const auto available = topology_->has(device) ? topology_->available_bytes(device) : std::nullopt;
    const Bytes room = std::min(kMostRoom, available ? std::bit_floor(*available / 4) : kMostRoom);
    return device.is_host() ? std::min(room, settings_->fit.host_limit.value_or(2 * room) / 2) : room;
  }

  /// The lanes of a device that want the least get all of it, and the others share what is left.
  void size_lanes() {
    for (const ProfiledCopy* copy : copies_) {
      Lane& lane = lane_of(*copy);
      lane.room = lane.wanted += round_up(copy->bytes, kAlignment);
      lane.largest = std::max(lane.largest, copy->bytes);
    }
    std::map<Device, std::vector<Lane*>> users;
    auto& buffers = made_.schedule.buffers;
    for (auto& [key, lane] : lanes_) {
      const auto& [stream, from, to] = key;
      users[from.device].push_back(&lane);
      users[to.device].push_back(&lane);
      lane.source = buffers.size();
      const std::string stem = fmt::format("stream{}-{}", profile_->streams[stream].number, buffers.size() / 2);
      buffers.insert(buffers.end(), {{stem + "-from", from}, {stem + "-to", to}});
    }
    for (auto& [device, lanes] : users) {
      std::ranges::stable_sort(lanes, {}, &Lane::wanted);
      Bytes left = room_on(device);
      for (std::size_t i = 0; i < lanes.size(); ++i) {
        const Bytes share = std::min(lanes[i]->wanted, left / (lanes.size() - i));
        left -= share;
        // Copies that may overlap in time must not overlap in memory.
        if (profile_->ordered) lanes[i]->room = std::min(lanes[i]->room, std::max(share, lanes[i]->largest));
      }
    }
  }

  /// For a copy that the test's engine, or the source's GPU, does not make.
  std::shared_ptr<const Amendment> own_settings_of(const ProfiledCopy& copy) {
    const bool on_host = !is_on_gpu(copy.from) && !is_on_gpu(copy.to);
    const bool pulled = copy.from_gpu != copy.to_gpu && profile_->streams[copy.stream].gpu == copy.to_gpu &&
                        settings_->by == WorkingEnd(Side::automatic);
    if (!on_host && !pulled) return nullptr;
    auto& known = on_host ? by_host_ : by_destination_;
    if (known) return known;
    Amendment own{{parser::find_key(on_host ? "engine" : "by")}, parser::default_settings()};
    own.values.by = Side::destination;
    return known = std::make_shared<const Amendment>(std::move(own));
  }

  void add_transfer(const ProfiledCopy& copy) {
    Schedule& schedule = made_.schedule;
    Lane& lane = lane_of(copy);
    if (lane.used + copy.bytes > lane.room) {
      lane.used = 0;
      ++lane.lap;
    }
    // Each lap reads from a little further on, so that what an earlier one left cannot pass for a later one's bytes.
    constexpr std::size_t kShifts = 4096;
    const Span from{lane.source, lane.used + lane.lap % kShifts * kAlignment};
    const Span to{lane.source + 1, lane.used};
    lane.used += round_up(copy.bytes, kAlignment);
    for (const Span& span : {from, to}) {
      Bytes& bytes = schedule.buffers[span.buffer].bytes;
      bytes = std::max(bytes, span.offset + copy.bytes);
    }

    const TransferId id = schedule.transfers.size();
    Transfer& transfer = schedule.transfers.emplace_back();
    transfer.name = "copy" + std::to_string(id + 1);
    transfer.from = {from};
    transfer.to = {to};
    transfer.bytes = copy.bytes;
    transfer.entry = id;
    const auto [stream, fresh] = streams_.try_emplace(copy.stream, streams_.size(), id);
    auto& [group, latest] = stream->second;
    transfer.group = group;
    if (!fresh && profile_->ordered) transfer.after = {latest};
    latest = id;
    if (settings_->pace == Pace::recorded) transfer.due = copy.start - copies_.front()->start;
    schedule.size = std::max(schedule.size, copy.bytes);
    made_.own_settings.push_back(own_settings_of(copy));
  }

  void add_notes() {
    std::map<Direction, ProfileTally> tallies;
    for (const ProfiledCopy* copy : copies_) tallies[copy->direction()].add(copy->bytes, copy->duration);
    bool assumes_pinning = false;
    for (const auto& [direction, tally] : tallies) {
      note(fmt::format("{}: {}, {} bytes, {} in the profile", to_string(direction), counted_copies(tally.count),
                       tally.bytes, format_rough_time(tally.time)));
      assumes_pinning =
          assumes_pinning || direction.from == ProfiledMemory::host || direction.to == ProfiledMemory::host;
    }
    if (unsized_ != 0) note(counted_copies(unsized_) + " with no size left out");
    if (assumes_pinning) note("the profile does not say whether its host memory was pinned; here it is");
    std::vector<std::string> moved;
    for (const auto& [recorded, number] : gpus_) {
      if (recorded != number) moved.push_back(fmt::format("device {} is gpu{}", recorded, number));
    }
    if (!moved.empty()) note(fmt::format("the profile's {} here", fmt::join(moved, ", ")));
    if (std::ranges::any_of(lanes_, [](const auto& entry) { return entry.second.lap != 0; }))
      note(
          "the copies use their buffers again to save memory, so only the last bytes to land in each place are "
          "validated");
    if (settings_->pace == Pace::recorded) {
      note(fmt::format("the time and the rate include the recorded gaps; in the profile the last copy ended after {}",
                       format_rough_time(copies_.back()->start + copies_.back()->duration - copies_.front()->start)));
    }
    if (parser::is_set(*parser::find_key("size"), *settings_))
      note("the copies keep their recorded sizes, so size does nothing");
  }

  const Settings* settings_;
  const Profile* profile_;
  const Topology* topology_;
  std::vector<const ProfiledCopy*> copies_;
  std::size_t unsized_ = 0;
  std::map<std::uint16_t, std::size_t> gpus_;  // the number here of each that the profile has
  std::map<LaneKey, Lane> lanes_;
  std::map<std::uint32_t, std::pair<std::size_t, TransferId>> streams_;  // the group of each, and its latest copy
  std::shared_ptr<const Amendment> by_host_;
  std::shared_ptr<const Amendment> by_destination_;
  std::string stand_in_;
  Listed made_;
};

}  // namespace

Case replay_case(const SweepPoint& point, const Topology& topology) {
  require_replayable(point.settings, point.source->profiled_engine);
  Case whole = static_cast<const Case&>(point);
  Replayer(point, topology).complete(whole);
  return whole;
}

}  // namespace xferlab::planner
