#pragma once

// Plans that are bound on the stand-in for HIP.

#include <numeric>

#include "stand_in/hip/guest_rig.hpp"
#include "xferlab/bind.hpp"

namespace xferlab::testing {

class BindRig : public GuestRig {
 public:
  BindRig() {
    root.write("dev/kfd", "");
    usual_sources() = stand_in::hip_sources(root.path());
  }
  ~BindRig() { usual_sources() = {}; }
  BindRig(const BindRig&) = delete;
  BindRig& operator=(const BindRig&) = delete;

  /// An array for a buffer, with bytes that no other has.
  std::span<std::uint8_t> add(const std::string& name, int owner, std::size_t bytes) {
    const auto own = memory(owner, bytes);
    std::ranges::generate(own, [this] { return static_cast<std::uint8_t>(draw_()); });
    buffers[name] = api::view(own.data(), {static_cast<std::int64_t>(bytes)});
    return own;
  }

  /// `test` is one entry of `tests`, in flow style and without its braces.
  [[nodiscard]] api::BoundPlan bind(const std::string& test, const api::BindOptions& options = {}) const {
    return api::bind(api::Description::parse("tests: [{name: t, timeout: 60s, " + test + "}]"), buffers, options);
  }

  /// Puts work on a stream, which is tried until it says that it is done.
  void enqueue(hipStream_t on, std::function<bool()> work) {
    const std::scoped_lock lock(hip.mutex);
    on->work.push_back(std::move(work));
  }

  Scratch root;
  api::Buffers buffers;

 private:
  std::mt19937 draw_;  // NOLINT(cert-msc32-c, cert-msc51-cpp)
};

/// Launches a plan that carries `first` to `last`, many times and on two streams in turn, while those are held. Each
/// launch must see what its stream wrote before it, and have ended before its stream goes on.
inline void check_stream_order(BindRig& rig, const api::BoundPlan& plan, std::span<std::uint8_t> first,
                               std::span<std::uint8_t> last) {
  constexpr std::uint8_t kLaunches = 20;
  REQUIRE(!plan.blocks());
  const std::vector<std::uint8_t> before(last.begin(), last.end());
  std::atomic<bool> released = false;
  std::atomic<int> right = 0;
  const std::array streams{rig.stream(0), rig.stream(0)};
  for (std::uint8_t turn = 0; turn < kLaunches; ++turn) {
    auto* const stream = streams.at(turn / 2 % 2);
    rig.enqueue(stream, [&, first, turn] {
      if (!released || right < turn) return false;
      std::ranges::fill(first, turn);
      return true;
    });
    plan.launch({stream});
    rig.enqueue(stream, [&right, last, turn] {
      right += std::ranges::count(last, turn) == std::ssize(last) ? 1 : 1000;
      return true;
    });
  }
  std::this_thread::sleep_for(std::chrono::milliseconds(5));
  CHECK(std::ranges::equal(last, before));
  released = true;
  for (auto* const stream : streams) CHECK(hipStreamSynchronize(stream) == hipSuccess);
  CHECK(right == kLaunches);
}

}  // namespace xferlab::testing
