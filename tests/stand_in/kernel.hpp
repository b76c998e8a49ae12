#pragma once

// A strict stand-in for libhsakmt and the kernel driver behind it. It shares no code with xferlab: it has its own
// packet decoder, runs the rings on its own thread, and keeps VRAM where the CPU cannot touch it.

#include <atomic>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <string>
#include <thread>
#include <vector>

namespace stand_in {

inline constexpr std::uint32_t kGpus = 4;            // nodes 1 to 4
inline constexpr std::uint32_t kFarCpu = kGpus + 1;  // of the last two GPUs; the others' is node 0
inline constexpr std::uint32_t kHostEngines = 2;
inline constexpr std::uint32_t kXgmiEngines = 6;
inline constexpr std::uint32_t kQueuesPerEngine = 8;

struct Region {
  std::size_t bytes = 0;
  std::uint32_t flags = 0;
  std::uint32_t node = 0;
  std::vector<std::byte> vram;  // the contents, if the address range is closed to the CPU
  std::set<std::uint32_t> mapped;
};

struct QueueWords {
  alignas(64) std::uint64_t read = 0;
  alignas(64) std::uint64_t write = 0;
  alignas(64) std::uint64_t doorbell = 0;
};

struct Queue {
  std::uint32_t node = 0;
  std::uint32_t engine = 0;
  std::uint32_t slot = 0;
  std::uint64_t ring = 0;
  std::uint64_t ring_bytes = 0;
  std::shared_ptr<QueueWords> own_words = std::make_shared<QueueWords>();
  QueueWords* words = own_words.get();  // a test may put them where a real GPU reaches them
  bool hung = false;
  bool parked = false;
};

struct Kernel {
  std::mutex mutex;

  // Set by tests.
  std::uint32_t minor_version = 17;
  bool opened_by_hip = false;
  std::uint64_t failing_call = 0;  // counted from 1
  std::uint64_t hang_at_copy = 0;
  bool allow_parked_destroy = false;
  bool all_mapped = false;  // every address of the process is in reach, for tests that bypass hsakmt
  bool gfx1250 = false;

  // Read by tests.
  std::uint64_t calls = 0;
  std::string failed_call;
  std::vector<std::string> violations;
  std::set<std::uint32_t> copying_engines;  // of node 1
  std::uint64_t copies = 0;
  std::uint64_t atomics = 0;
  std::uint64_t fused = 0;
  std::uint64_t wraps = 0;
  std::uint64_t passed_polls = 0;

  int opens = 0;
  bool topology_acquired = false;
  std::map<std::uint64_t, Region> regions;
  std::map<std::uint64_t, Queue> queues;
  std::uint64_t next_queue = 1;
  std::jthread engines;

  Kernel();
  ~Kernel();
  Kernel(const Kernel&) = delete;
  Kernel& operator=(const Kernel&) = delete;

  /// The one that the hsaKmt functions talk to.
  static Kernel*& current();
  /// Runs at most one packet of the queue, and says whether it did.
  bool step(Queue& queue);
};

std::uint64_t gpu_ticks();

}  // namespace stand_in
