#pragma once

#include <atomic>
#include <optional>
#include <vector>

#include "executor/engines/gpu/stream_copies.hpp"

namespace xferlab::executor {

inline constexpr Bytes kSmallestSlice = 16 * kKiB;
inline constexpr Bytes kUsualPiece = 4 * kMiB;
inline constexpr std::size_t kPiecesInRing = 4;
inline constexpr std::size_t kUsualStagingThreads = 12;

struct PipelineShape {
  bool uploads = true;
  Bytes slice_bytes = 0;         // that a thread moves at a time
  std::size_t piece_slices = 1;  // that the GPU is given at a time
  std::size_t ring_slices = 1;   // at least two pieces
  bool streams = false;          // the threads' stores go past the caches
  bool releases = true;          // they hand their lines to the shared cache, which pays only if the link is the limit

  [[nodiscard]] Bytes ring_bytes() const { return ring_slices * slice_bytes; }
};

/// For moving so many bytes in a run.
PipelineShape pipeline_shape(Bytes bytes, bool uploads, std::optional<Bytes> piece_size = {});

/// What a pipeline borrows.
struct PipelineLink {
  Stream* stream = nullptr;
  std::byte* ring = nullptr;  // pinned
  Epoch* landed = nullptr;    // a word that the stream can write, and that it has finished writing
  bool in_batches = false;
  std::optional<KernelRoute> kernel = {};  // if one may move the short runs of the GPU's end
};

/// One direction between pageable memory and a GPU. Threads move slices between that memory and a ring of pinned
/// memory, while the GPU moves others between the ring and its own. Short runs are packed into a slice.
/// One thread drives it, and any number work.
class Pipeline {
 public:
  Pipeline(const PipelineShape& shape, const PipelineLink& link);

  /// Before any is posted. Gives how many slices they take, which are shared with no other copies.
  std::size_t add(std::span<const StridedCopy> copies);
  /// Starts the next slices, in the order in which they were added, and then from the first again.
  void post(std::size_t slices) { posted_ += slices; }
  /// Hands the GPU what is ready for it. Whether all that was posted has arrived.
  bool drive();
  /// Moves one slice, if one is ready.
  bool work();
  [[nodiscard]] bool has_work() const {
    return claimed_.load(std::memory_order_relaxed) < open_.load(std::memory_order_relaxed);
  }

  /// Whether the threads have done their part, and the stream has the rest.
  [[nodiscard]] bool handed_over() const { return issued_ == posted_ && worked_ == posted_; }
  /// The value that the link's word has once the stream has done all that it was given.
  [[nodiscard]] Epoch last_signal() const { return static_cast<Epoch>(issued_); }
  /// The time that threads have spent in moving slices.
  [[nodiscard]] Micros busy_time() const { return std::chrono::nanoseconds(busy_ns_.load()); }
  [[nodiscard]] bool has_used_kernels() const { return has_used_kernels_; }
  /// The runtime stages one short upload among its own commands, which is quicker than any ring.
  [[nodiscard]] bool bypasses_ring() const;

 private:
  /// So many bytes of the copies, from a byte of one of them.
  struct Slice {
    std::size_t copy = 0;
    Bytes offset = 0;
    Bytes bytes = 0;
  };

  [[nodiscard]] const Slice& slice_at(std::uint64_t number) const { return slices_[number % slices_.size()]; }
  [[nodiscard]] std::byte* slot_of(std::uint64_t number) const;
  /// Visits the parts of the copies that a slice has, with one end moved to `staged`.
  void stage(Slice slice, Step end, std::byte* staged, const std::function<void(StridedCopy&)>& visit) const;
  void issue(std::uint64_t end);

  // Slices are numbered over all runs of the program.
  alignas(kSignalStride) std::atomic<std::uint64_t> open_ = 0;  // to the threads
  alignas(kSignalStride) std::atomic<std::uint64_t> claimed_ = 0;
  std::atomic<std::int64_t> busy_ns_ = 0;
  alignas(kSignalStride) std::uint64_t posted_ = 0;
  std::uint64_t worked_ = 0;
  std::uint64_t issued_ = 0;
  std::uint64_t landed_ = 0;
  std::vector<StridedCopy> piece_;
  bool has_used_kernels_ = false;

  alignas(kSignalStride) PipelineShape shape_;
  PipelineLink link_;
  std::vector<StridedCopy> copies_;
  std::vector<Slice> slices_;
  std::vector<std::atomic<std::uint64_t>> last_worked_;  // in each slot, counted from 1
};

}  // namespace xferlab::executor
