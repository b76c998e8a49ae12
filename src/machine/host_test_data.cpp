#include "machine/host_test_data.hpp"

#include <algorithm>
#include <thread>

#include "base/end_to_end.hpp"
#include "executor/engines/cpu/moves.hpp"

namespace xferlab::machine {
namespace {

/// Lines that this core went on holding would slow every timed run that reads them.
void release(const PlacedExtent& one, Bytes from, Bytes to) {
  one.extent->stripes().clip(one.extent->begin + from, one.extent->begin + to, [&one](const Stripes& part) {
    for (Bytes row = 0; row < part.count; ++row) executor::release_lines(one.base + part.row(row).begin, part.width);
  });
}

/// The extents, cut into a share for each thread.
class HostShares {
 public:
  explicit HostShares(PlacedExtents extents)
      : extents_(extents), all_(extents, [](const PlacedExtent& one) { return one.extent->end - one.extent->begin; }) {
    static const std::size_t kMost = std::clamp(std::thread::hardware_concurrency(), 1U, 16U);
    count_ = std::clamp<std::size_t>(all_.bytes() / (2 * kMiB), 1, kMost);
  }

  [[nodiscard]] std::size_t count() const { return count_; }

  /// Calls work(share, extent, position, bytes) for each part of an extent, in order within each share.
  template <class Work>
  void for_each(const Work& work) const {
    std::vector<std::jthread> helpers;
    for (std::size_t share = 1; share < count_; ++share) helpers.emplace_back([&, share] { do_share(share, work); });
    do_share(0, work);
  }

 private:
  template <class Work>
  void do_share(std::size_t share, const Work& work) const {
    const Bytes length = divide_up(all_.bytes(), count_);
    all_.for_each_part(share * length, (share + 1) * length, [&](std::size_t i, Bytes from, Bytes to) {
      const PlacedExtent& one = extents_[i];
      work(share, one, one.extent->begin + from, std::span(one.base + one.extent->begin + from, to - from));
      if (one.is_for_gpu) release(one, from, to);
    });
  }

  PlacedExtents extents_;
  EndToEnd all_;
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
