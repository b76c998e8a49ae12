#include "interop/profiles/recording.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <limits>
#include <utility>

#include "model/limits.hpp"

namespace xferlab::interop::traces {

void Recording::reject(const std::string& cause) const {
  throw InputError({std::make_shared<SourceText>(SourceText{name_, {}})}, cause);
}

void Recording::count_event() {
  if (++events_ > limits::kProfiledEvents) {
    reject(fmt::format("the profile is over the limit of {} copies, kernels and waits; record fewer steps",
                       limits::kProfiledEvents));
  }
}

std::uint16_t Recording::gpu_number(std::uint64_t gpu) const {
  constexpr std::uint64_t kMost = std::numeric_limits<std::uint16_t>::max();
  if (gpu > kMost) reject(fmt::format("the device number {} is over the limit of {}", gpu, kMost));
  return static_cast<std::uint16_t>(gpu);
}

std::uint32_t Recording::stream(std::uint64_t gpu, std::uint64_t number, std::uint64_t process) {
  const auto [entry, fresh] = streams_.try_emplace({gpu_number(gpu), number, process}, streams_.size());
  if (!fresh) return entry->second;
  if (streams_.size() > limits::kProfiledStreams)
    reject(fmt::format("the profile is over the limit of {} streams", limits::kProfiledStreams));
  profile_.streams.push_back(entry->first);
  work_.emplace_back();
  return entry->second;
}

void Recording::add_copy(const ProfiledCopy& copy) {
  count_event();
  profile_.copies.push_back(copy);
}

void Recording::add_collective(const ProfiledCollective& collective) {
  count_event();
  profile_.collectives.push_back(collective);
}

void Recording::add_work(std::uint32_t stream, Micros start) {
  count_event();
  work_[stream].push_back(start);
}

void Recording::add_call(std::string_view name, std::uint64_t call, std::uint64_t process, Bytes bytes) {
  const bool copies = mentions(name, "Memcpy");
  const auto keep = [this](auto& list, const auto& item) {
    count_event();
    list.push_back(item);
  };
  if (call == 0) return;
  if (copies && bytes != 0) keep(sizes_, std::pair(Call(process, call), bytes));
  if (copies && mentions(name, "Batch")) keep(batch_calls_, Call(process, call));
  if (copies ? !mentions(name, "Async") : mentions(name, "Synchronize")) keep(host_waits_, Call(process, call));
  if (mentions(name, "GraphLaunch")) keep(graph_calls_, Call(process, call));
  constexpr std::array kOrdering{"EventRecord", "WaitEvent",      "WaitValue",  "WriteValue",
                                 "BatchMemOp",  "LaunchHostFunc", "AddCallback"};
  if (std::ranges::any_of(kOrdering, [name](const char* part) { return mentions(name, part); }))
    keep(stream_events_, Call(process, call));
}

/// A call that made several copies does not say how it shared its bytes among them.
void Recording::find_sizes() {
  if (sizes_.empty() && batch_calls_.empty()) return;
  std::ranges::sort(sizes_);
  std::vector<Call> calls;
  calls.reserve(profile_.copies.size());
  for (const ProfiledCopy& copy : profile_.copies) calls.push_back(call_of(copy));
  std::ranges::sort(calls);
  for (ProfiledCopy& copy : profile_.copies) {
    if (copy.bytes != 0) continue;
    const Call call = call_of(copy);
    const auto size = std::ranges::lower_bound(sizes_, std::pair(call, Bytes{0}));
    if (size != sizes_.end() && size->first == call && std::ranges::equal_range(calls, call).size() == 1)
      copy.bytes = size->second;
  }
  for (const Call& call : batch_calls_) {
    if (std::ranges::binary_search(calls, call)) continue;
    count_oddity("batch calls that left no record of their copies");
    profile_.lacks_copies = true;
  }
}

void Recording::find_issues() {
  std::ranges::sort(batch_calls_);
  std::ranges::sort(graph_calls_);
  for (ProfiledCopy& copy : profile_.copies) {
    if (std::ranges::binary_search(batch_calls_, call_of(copy))) copy.issue = Issue::in_batch;
    if (std::ranges::binary_search(graph_calls_, call_of(copy))) copy.issue = Issue::in_graph;
  }
}

/// The profile does not say which stream a wait or an event was for, so each counts for all of its process's.
void Recording::find_boundaries() {
  for (auto& starts : work_) std::ranges::sort(starts);
  std::ranges::sort(host_waits_);
  std::ranges::sort(stream_events_);
  const auto any_within = [](const auto& sorted, const auto& from, const auto& to) {
    const auto found = std::ranges::lower_bound(sorted, from);
    return found != sorted.end() && *found < to;
  };
  std::vector<const ProfiledCopy*> latest(profile_.streams.size());
  for (ProfiledCopy& copy : profile_.copies) {
    const ProfiledCopy* before = std::exchange(latest[copy.stream], &copy);
    if (before == nullptr) continue;
    const Call from = call_of(*before);
    const Call to = call_of(copy);
    if (any_within(work_[copy.stream], before->start, copy.start) || any_within(stream_events_, from, to)) {
      copy.boundary = Boundary::other_work;
    } else if (any_within(host_waits_, from, to)) {
      copy.boundary = Boundary::host_wait;
    }
  }
}

Profile Recording::finish() {
  const auto is_earlier = [](const ProfiledCopy& a, const ProfiledCopy& b) {
    return std::pair(a.start.count(), a.call) < std::pair(b.start.count(), b.call);
  };
  if (!std::ranges::is_sorted(profile_.copies, is_earlier)) std::ranges::stable_sort(profile_.copies, is_earlier);
  find_sizes();
  find_issues();
  find_boundaries();
  if (oddities_.contains(kUnknownDirection) || oddities_.contains(kUnknownPeer)) profile_.lacks_copies = true;
  for (ProfiledCopy& copy : profile_.copies) {
    copy.start -= origin_;
    bytes_ += copy.bytes;
    if (bytes_ > limits::kProfiledBytes)
      reject(fmt::format("the copies together are over the limit of {}", format_size(limits::kProfiledBytes)));
  }
  for (ProfiledCollective& collective : profile_.collectives) collective.start -= origin_;
  for (const auto& [what, count] : oddities_) profile_.caveats.push_back(fmt::format("{}: {}", what, count));
  return std::move(profile_);
}

}  // namespace xferlab::interop::traces
