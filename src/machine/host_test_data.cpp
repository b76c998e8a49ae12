#include "machine/host_test_data.hpp"

#include <algorithm>
#include <thread>
#include <utility>

namespace xferlab::machine {
namespace {

/// The extents, laid end to end and cut into equal shares, whether they are few and long or many and short.
class HostShares {
 public:
  explicit HostShares(PlacedExtents extents) : extents_(extents) {
    static const std::size_t kMost = std::clamp(std::thread::hardware_concurrency(), 1U, 16U);
    starts_.reserve(extents.size());
    for (const PlacedExtent& one : extents)
      starts_.push_back(std::exchange(total_, total_ + one.extent->end - one.extent->begin));
    count_ = std::clamp<std::size_t>(total_ / (2 * kMiB), 1, kMost);
  }

  [[nodiscard]] std::size_t count() const { return count_; }

  /// Calls work(share, extent, position, bytes) for each part of an extent, in order within each share.
  template <class Work>
  void for_each(const Work& work) const {
    if (extents_.empty()) return;
    std::vector<std::jthread> helpers;
    for (std::size_t share = 1; share < count_; ++share) helpers.emplace_back([&, share] { do_share(share, work); });
    do_share(0, work);
  }

 private:
  template <class Work>
  void do_share(std::size_t share, const Work& work) const {
    const Bytes low = share * divide_up(total_, count_);
    const Bytes high = low + divide_up(total_, count_);
    const auto first = static_cast<std::size_t>(std::ranges::upper_bound(starts_, low) - starts_.begin()) - 1;
    for (std::size_t i = first; i < extents_.size() && starts_[i] < high; ++i) {
      const PlacedExtent& one = extents_[i];
      const Bytes begin = one.extent->begin + std::max(low, starts_[i]) - starts_[i];
      const Bytes end = std::min(one.extent->end, one.extent->begin + high - starts_[i]);
      work(share, one, begin, std::span(one.base + begin, one.base + end));
    }
  }

  PlacedExtents extents_;
  std::vector<Bytes> starts_;
  Bytes total_ = 0;
  std::size_t count_ = 1;
};

}  // namespace

void fill_host(PlacedExtents extents) {
  HostShares(extents).for_each([](std::size_t /*share*/, const PlacedExtent& one, Bytes position,
                                  std::span<std::byte> bytes) { render(one.extent->recipe(), position, bytes); });
}

std::optional<ExtentDamage> first_host_damage(PlacedExtents extents) {
  const HostShares shares(extents);
  std::vector<std::optional<ExtentDamage>> found(shares.count());
  shares.for_each([&found](std::size_t share, const PlacedExtent& one, Bytes position, std::span<std::byte> bytes) {
    if (found[share]) return;
    if (const auto damage = inspect(one.extent->recipe(), position, bytes)) found[share] = {one.number, *damage};
  });
  std::optional<ExtentDamage> first;
  for (const auto& own : found) keep_first(first, own);
  return first;
}

}  // namespace xferlab::machine
