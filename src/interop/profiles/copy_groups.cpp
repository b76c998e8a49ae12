#include "interop/profiles/copy_groups.hpp"

#include <algorithm>
#include <bit>
#include <map>

namespace xferlab::interop {
namespace {

/// Small copies are bound by their fixed cost, and large ones by the link.
using GroupKey = std::tuple<Direction, int, Issue>;
GroupKey group_key(const ProfiledCopy& copy) {
  return {copy.direction(), (copy.bytes >= 256 * kKiB ? 1 : 0) + (copy.bytes >= 16 * kMiB ? 1 : 0), copy.issue};
}

struct CopyRun {
  std::span<const ProfiledCopy* const> copies;
  Bytes bytes = 0;

  /// A copy's fixed cost is about that of so many bytes on a host link. It only scales between runs of like shape.
  [[nodiscard]] double weight() const { return static_cast<double>(bytes + copies.size() * 64 * kKiB); }
  /// Runs of one shape gain alike from a remedy: they are within a factor of four in length, and in their copies' size.
  [[nodiscard]] std::pair<std::size_t, std::size_t> shape() const {
    constexpr std::size_t kLong = 256;
    constexpr Bytes kTiny = 4 * kKiB;
    const auto scale = [](std::uint64_t value) { return static_cast<std::size_t>(std::bit_width(value)) / 2; };
    return {scale(std::min(copies.size(), kLong)), scale(std::max(bytes / copies.size(), kTiny))};
  }
};

/// The run in the middle by weight, cut short if it is very long.
SampleRun sample_of(std::vector<CopyRun>& runs) {
  constexpr std::size_t kMostCopies = 4096;
  constexpr Bytes kMostBytes = kGiB;
  std::ranges::stable_sort(runs, {}, &CopyRun::weight);
  double total = 0;
  for (const CopyRun& run : runs) total += run.weight();
  auto middle = runs.begin();
  double passed = middle->weight();
  while (passed < total / 2) passed += (++middle)->weight();

  SampleRun sample;
  CopyRun taken;
  for (const ProfiledCopy* copy : middle->copies) {
    if (taken.copies.size() == kMostCopies || (taken.copies.size() >= 2 && taken.bytes + copy->bytes > kMostBytes))
      break;
    taken = {middle->copies.first(taken.copies.size() + 1), taken.bytes + copy->bytes};
    ProfiledCopy& own = sample.run.copies.emplace_back(*copy);
    own.stream = 0;
    own.to_gpu = copy->from_gpu != copy->to_gpu ? 1 : 0;
    own.from_gpu = 0;
  }
  sample.run.streams.emplace_back();
  sample.scale = total / taken.weight();
  return sample;
}

}  // namespace

std::vector<CopyGroup> group_copies(const Profile& profile, const Work& choice) {
  struct Draft {
    CopyGroup group;
    std::map<std::pair<std::size_t, std::size_t>, std::vector<CopyRun>> shapes;
  };
  std::vector<const ProfiledCopy*> copies = profile.chosen_copies(choice);
  std::ranges::stable_sort(copies, {}, &ProfiledCopy::stream);
  const auto are_alike = [](const ProfiledCopy* a, const ProfiledCopy* b) {
    return a->bytes != 0 && b->bytes != 0 && a->stream == b->stream && group_key(*a) == group_key(*b);
  };

  std::map<GroupKey, Draft> drafts;
  for (std::size_t first = 0, end = 1; first < copies.size(); first = end++) {
    if (copies[first]->bytes == 0) continue;
    while (end < copies.size() && are_alike(copies[first], copies[end]) && copies[end]->boundary == Boundary::none)
      ++end;
    auto& [group, shapes] = drafts[group_key(*copies[first])];
    CopyRun run{std::span(copies).subspan(first, end - first)};
    for (const ProfiledCopy* copy : run.copies) {
      run.bytes += copy->bytes;
      group.smallest = group.recorded.count == 0 ? copy->bytes : std::min(group.smallest, copy->bytes);
      group.largest = std::max(group.largest, copy->bytes);
      group.recorded.add(copy->bytes, copy->duration);
    }
    ++group.runs;
    if (first != 0 && copies[first]->boundary == Boundary::host_wait && are_alike(copies[first - 1], copies[first]))
      ++group.host_waits;
    shapes[run.shape()].push_back(run);
  }

  std::vector<CopyGroup> groups;
  for (auto& [key, draft] : drafts) {
    draft.group.direction = std::get<Direction>(key);
    for (auto& entry : draft.shapes) draft.group.samples.push_back(sample_of(entry.second));
    groups.push_back(std::move(draft.group));
  }
  std::ranges::stable_sort(groups, std::greater{}, [](const CopyGroup& group) { return group.recorded.time.count(); });
  return groups;
}

}  // namespace xferlab::interop
