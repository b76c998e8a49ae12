#pragma once

#include <map>
#include <memory>
#include <set>

#include "engine/sdma/driver.hpp"
#include "engine/sdma/kfd/thunk.hpp"

namespace xferlab::kfd {

class Queue;

/// Makes the SDMA queues of one GPU, and outlives them.
///
/// Without the call that names an engine, the driver gives out the lowest free slot of the host or the xGMI pool, and
/// slot s belongs to the pool's engine s modulo its size. So queues are made until one lands on the wanted engine,
/// and the others wait as spares. Another process's queues, or HIP's, shift this unseen.
class QueueMaker {
 public:
  QueueMaker(const GpuNode& node, bool chooses_engines);
  ~QueueMaker();
  QueueMaker(const QueueMaker&) = delete;
  QueueMaker& operator=(const QueueMaker&) = delete;

  std::unique_ptr<SdmaQueue> open(std::size_t engine_id, Bytes ring_bytes, Heap heap = Heap::ring);

 private:
  std::unique_ptr<Queue> open_by_order(std::size_t engine_id, Bytes ring_bytes, Heap heap);

  GpuNode node_;
  [[maybe_unused]] bool chooses_engines_;  // unused with a hsakmt that cannot
  std::map<HSA_QUEUE_TYPE, std::set<std::size_t>> taken_slots_;
  std::multimap<std::tuple<std::size_t, Bytes, Heap>, std::unique_ptr<Queue>> spares_;  // by engine and ring
};

}  // namespace xferlab::kfd
