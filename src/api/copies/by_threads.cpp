#include "api/copies/by_threads.hpp"

#include <algorithm>
#include <list>
#include <mutex>
#include <thread>
#include <utility>

#include "api/copies/crew.hpp"
#include "base/end_to_end.hpp"
#include "executor/engines/cpu/moves.hpp"
#include "executor/engines/cpu/strided_moves.hpp"
#include "executor/engines/staged/pipeline.hpp"

namespace xferlab::copies {
namespace {

using executor::Epoch;

struct StreamName {
  /// One handle stands for each thread's own stream.
  explicit StreamName(const CallStream& stream) : gpu(stream.gpu()), handle(executor::address_of(stream.native())) {
    if (handle == executor::kPerThreadStream) thread = std::this_thread::get_id();
  }
  bool operator==(const StreamName&) const = default;

  std::size_t gpu;
  Address handle;
  std::thread::id thread;
};

/// Pinned memory for one staged call at a time.
struct Ring {
  static constexpr Bytes kBytes = executor::kPiecesInRing * executor::kUsualPiece;

  executor::Allocation memory;  // with the stream's word after it
  StreamName stream;
  Epoch last_signal = 0;

  [[nodiscard]] Epoch* word() const { return executor::pointer_to<Epoch>(executor::address_of(memory.get()) + kBytes); }
  [[nodiscard]] bool is_drained() const { return std::atomic_ref(*word()).load() == last_signal; }
};

/// Rings are never freed, since that would wait for the whole GPU.
class Rings {
 public:
  static Rings& all() {
    static auto* const kAll = new Rings;
    return *kAll;
  }

  /// One that is free, or that this stream will free before any more of its work could start.
  Ring& take(const CallStream& stream) {
    const StreamName own(stream);
    std::unique_lock lock(mutex_);
    if (std::exchange(runtime_, &guest()) != runtime_) idle_.clear();
    const auto found = std::ranges::find_if(idle_, [&own](const Ring* ring) {
      return ring->stream == own || (ring->stream.gpu == own.gpu && ring->is_drained());
    });
    if (found == idle_.end()) {
      lock.unlock();
      Ring fresh{stream->allocate_pinned(Ring::kBytes + kSignalStride), own};
      *fresh.word() = 0;
      lock.lock();
      return made_.emplace_back(std::move(fresh));
    }
    Ring& ring = **found;
    idle_.erase(found);
    ring.stream = own;
    return ring;
  }

  void put_back(Ring& ring) {
    const std::scoped_lock lock(mutex_);
    idle_.push_back(&ring);
  }

 private:
  std::mutex mutex_;
  const executor::GuestRuntime* runtime_ = nullptr;  // that pinned them
  std::list<Ring> made_;
  std::vector<Ring*> idle_;
};

/// A stream that has failed would never signal, and asking it throws.
void wait_on(executor::Stream& stream, Backoff& backoff, bool progressed = false) {
  if (backoff.wait_unless(progressed)) stream.idle();
}

}  // namespace

std::size_t helpers_for(Bytes bytes, Bytes runs) {
  // A thread takes tens of microseconds to wake, and about as long over a run as over this many bytes.
  constexpr Bytes kWorthAThread = 384 * kKiB;
  constexpr Bytes kCostOfARun = 8;
  const std::size_t useful = (bytes + runs * kCostOfARun) / kWorthAThread;
  return useful == 0 ? 0 : std::min({useful, executor::kUsualStagingThreads, spare_processors()});
}

void copy_between_hosts(std::span<const StridedCopy> copies, Bytes bytes, std::size_t helpers) {
  constexpr Bytes kStaysInCache = 16 * kMiB;
  const bool streams = bytes > kStaysInCache;
  if (helpers == 0) {
    for (const StridedCopy& copy : copies) copy_on_host(copy, streams);
    executor::finish_streaming();
    return;
  }
  const EndToEnd all(copies, [](const StridedCopy& copy) { return copy.bytes(); });
  const Bytes share = round_up(divide_up(bytes, 8 * (helpers + 1)), 4 * kKiB);
  std::atomic<Bytes> next = 0;
  const auto work = [&] {
    if (next.load(std::memory_order_relaxed) >= bytes) return false;
    const Bytes begin = next.fetch_add(share);
    all.for_each_part(begin, begin + share, [&](std::size_t i, Bytes from, Bytes to) {
      copies[i].clip(from, to, [streams](const StridedCopy& part) { copy_on_host(part, streams); });
    });
    executor::finish_streaming();
    return true;
  };
  with_helpers(helpers, work, [&work] {
    while (work()) {
    }
  });
}

void copy_by_callbacks(const CallStream& stream, const StagedCall& call) {
  executor::Stream& link = stream->stream();
  Ring& ring = Rings::all().take(stream);
  const auto [on_host, on_gpu] =
      call.uploads ? std::pair(&Stride::from, &Stride::to) : std::pair(&Stride::to, &Stride::from);
  std::vector<StridedCopy> by_threads;
  std::vector<StridedCopy> by_gpu;
  Bytes used = 0;
  const auto flush = [&] {
    if (!call.uploads) copy_by_kernel(link, by_gpu, call.kernel.value());
    stream->call_on_host([copies = std::exchange(by_threads, {}), used, helpers = call.helpers] {
      copy_between_hosts(copies, used, helpers);
    });
    if (call.uploads) copy_by_kernel(link, by_gpu, call.kernel.value());
    by_gpu.clear();
    used = 0;
  };
  const auto add = [&, on_host = on_host, on_gpu = on_gpu](const StridedCopy& part) {
    for (auto [parts, staged] : {std::pair(&by_threads, on_gpu), {&by_gpu, on_host}}) {
      parts->emplace_back(part).pack(staged, executor::address_of(ring.memory.get()) + used);
      parts->back().join_axes();
    }
    used += part.bytes();
  };
  for (const StridedCopy& copy : call.copies) {
    for (Bytes begin = 0, end = 0; begin < copy.bytes(); begin = end) {
      end = std::min(copy.bytes(), begin + Ring::kBytes - used);
      copy.clip(begin, end, add);
      if (used == Ring::kBytes) flush();
    }
  }
  if (used != 0) flush();
  link.signal(executor::address_of(ring.word()), ++ring.last_signal);
  Rings::all().put_back(ring);
}

void copy_staged(const CallStream& stream, const StagedCall& call) {
  executor::Stream& link = stream->stream();
  Ring& ring = Rings::all().take(stream);  // and kept out of use if the stream fails
  for (Backoff backoff; !ring.is_drained();) wait_on(link, backoff);
  executor::PipelineShape shape = executor::pipeline_shape(call.bytes, call.uploads);
  shape.releases = call.helpers > 1;
  executor::Pipeline pipeline(shape, {&link, ring.memory.get(), ring.word(), call.in_batches, call.kernel});
  pipeline.post(pipeline.add(call.copies));
  // While others keep up, this thread only keeps the link busy.
  constexpr std::size_t kEnoughHelpers = 4;
  std::atomic<std::size_t> busy = 0;
  const auto help = [&] {
    if (!pipeline.has_work()) return false;
    ++busy;
    const bool moved = pipeline.work();
    --busy;
    return moved;
  };
  with_helpers(call.helpers, help, [&] {
    Backoff backoff;
    for (Epoch seen = 0; !pipeline.drive() && !pipeline.handed_over();) {
      const bool moved = busy.load(std::memory_order_relaxed) < kEnoughHelpers && pipeline.work();
      wait_on(link, backoff, std::exchange(seen, pipeline.last_signal()) != seen || moved);
    }
  });
  ring.last_signal = pipeline.last_signal();
  Rings::all().put_back(ring);
}

}  // namespace xferlab::copies
