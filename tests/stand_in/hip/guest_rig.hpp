#pragma once

// The library as a guest of the stand-in for HIP.

#include <random>

#include "api/copies/guest.hpp"
#include "stand_in/hip/runtime.hpp"
#include "support/testing.hpp"

extern "C" xferlab::executor::GuestRuntime* xferlab_open_guest_runtime(std::string& reason);

namespace xferlab::testing {

class GuestRig {
 public:
  GuestRig() {
    // The library keeps rings and events for as long as its runtime lasts, which is meant to be for ever.
    static auto* const kKept = new std::vector<std::unique_ptr<executor::GuestRuntime>>;
    std::string reason;
    copies::replace_guest(kKept->emplace_back(xferlab_open_guest_runtime(reason)).get());
  }
  ~GuestRig() { copies::replace_guest(nullptr); }
  GuestRig(const GuestRig&) = delete;
  GuestRig& operator=(const GuestRig&) = delete;

  static constexpr int kPageable = -2;
  static constexpr int kPinned = stand_in::Hip::kHost;

  /// `owner` is a GPU, or one of those two.
  std::span<std::uint8_t> memory(int owner, std::size_t bytes) {
    const std::scoped_lock lock(hip.mutex);
    if (owner == kPageable) return pageable_.emplace_back(bytes);
    std::vector<std::byte> own(bytes);
    std::byte* start = own.data();
    hip.allocations.try_emplace(start, std::move(own), owner);
    return {reinterpret_cast<std::uint8_t*>(start), bytes};
  }

  hipStream_t stream(int gpu) {
    const std::scoped_lock lock(hip.mutex);
    auto own = std::make_unique<ihipStream_t>(ihipStream_t{gpu, {}});
    return hip.streams.emplace(own.get(), std::move(own)).first->first;
  }

  stand_in::Hip hip;

 private:
  std::deque<std::vector<std::uint8_t>> pageable_;
};

}  // namespace xferlab::testing
