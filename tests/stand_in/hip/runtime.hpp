#pragma once

// A strict stand-in for HIP with several GPUs. Their memory is the host's, but each allocation and stream has an owner.

#include <atomic>
#include <deque>
#include <functional>
#include <map>
#include <mutex>
#include <set>
#include <string>
#include <thread>
#include <vector>
#include "executor/engines/gpu/runtime.hpp"
#include "executor/engines/gpu/vendor/api.hpp"
#include "machine/local_machine.hpp"
#include "support/namespaces.hpp"

struct ihipStream_t {
  int device = 0;
  std::deque<std::function<bool()>> work;  // each says whether it is done
  bool capturing = false;                  // so that its work is a graph's
};

extern "C" xferlab::GpuRuntime* xferlab_open_gpu_runtime(std::string& reason);
extern "C" xferlab::GpuTestData* xferlab_open_gpu_test_data(xferlab::GpuRuntime& runtime);

namespace xferlab::stand_in {

/// A machine with the real GPU module on this stand-in, and without hsakmt.
inline LocalSources hip_sources(const std::filesystem::path& root) {
  const auto open_runtime = [](Vendor) {
    std::string reason;
    std::unique_ptr<GpuRuntime> runtime(xferlab_open_gpu_runtime(reason));
    if (!runtime) throw RunError(reason);
    return runtime;
  };
  LocalSources sources{root, open_runtime, []() -> std::unique_ptr<KfdDriver> { throw RunError("no hsakmt"); }};
  sources.open_test_data = [](Vendor, GpuRuntime& runtime) {
    return std::unique_ptr<GpuTestData>(xferlab_open_gpu_test_data(runtime));
  };
  return sources;
}

/// The runtime's state. There is one at a time.
class Hip {
 public:
  Hip();
  ~Hip();
  Hip(const Hip&) = delete;
  Hip& operator=(const Hip&) = delete;

  static Hip& only() { return *instance(); }
  /// This thread's.
  static int& current();
  static hipError_t& last_error();

  static constexpr int kHost = -1;

  /// The GPU whose memory this is, or kHost.
  [[nodiscard]] int owner_of(const void* pointer) const;
  /// Whether a GPU's kernels may touch these bytes, which must be within one allocation.
  [[nodiscard]] bool reaches(int gpu, Address first, Bytes bytes) const;
  /// Whether a kernel of the current GPU may be launched on the stream, and touch these. If not, the launch fails.
  bool may_launch(hipStream_t stream, std::initializer_list<const void*> pointers);

  int failed_gpu = -1;
  bool has_peer_access = true;
  bool forbids_numa_flag = false;
  /// Which copies wait while a kernel holds the compute units.
  enum class Held : std::uint8_t { none, within_a_gpu, all } held_copies = Held::none;
  std::uint32_t* hold_release = nullptr;  // the word that ends the latest hold

  std::recursive_mutex mutex;
  std::map<const std::byte*, std::pair<std::vector<std::byte>, int>> allocations;  // with their owners
  std::set<std::pair<int, int>> enabled;                                           // users, and owners
  std::map<hipStream_t, std::unique_ptr<ihipStream_t>> streams;
  std::set<std::pair<int, int>> direct_copies;  // the working GPU, and the other
  std::set<int> allocating_gpus;                // that were current at an allocation, or at a try
  std::size_t staged_copies = 0;
  std::size_t data_launches = 0;  // that fill or check
  std::size_t pinned_bytes = 0;   // ever allocated
  std::size_t faults = 0;         // of kernels
  std::size_t most_blocks = 0;    // of a launch of runs
  std::size_t graphs_made = 0;
  std::size_t graphs_launched = 0;

 private:
  static Hip*& instance();

  std::jthread worker_;
};

}  // namespace xferlab::stand_in
