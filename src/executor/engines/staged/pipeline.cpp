#include "executor/engines/staged/pipeline.hpp"

#include <algorithm>
#include <bit>
#include <utility>

#include "executor/engines/cpu/moves.hpp"
#include "executor/engines/cpu/strided_moves.hpp"

namespace xferlab::executor {

/// Nothing overlaps the first piece of a download, so a short one has short pieces.
PipelineShape pipeline_shape(Bytes bytes, bool uploads, std::optional<Bytes> piece_size) {
  constexpr Bytes kLargestSlice = 256 * kKiB;
  constexpr Bytes kStaysInCache = kMiB;
  const Bytes piece =
      piece_size.value_or(std::clamp(std::bit_floor(uploads ? bytes : bytes / 4), 256 * kKiB, kUsualPiece));
  Bytes slice = std::clamp(std::bit_floor(std::min(piece / 4, bytes / 32)), kSmallestSlice, kLargestSlice);
  while (piece % slice != 0) slice /= 2;
  // A GPU reads lines that a core holds at less than half the link's rate.
  const bool streams = bytes > (uploads ? kSmallestSlice : kStaysInCache);
  return {uploads, slice, piece / slice, std::min(kPiecesInRing * piece, round_up(bytes, piece)) / slice, streams};
}

bool Pipeline::bypasses_ring() const {
  return shape_.uploads && copies_.size() == 1 && copies_.front().axes.empty() &&
         copies_.front().width <= kSmallestSlice;
}

Pipeline::Pipeline(const PipelineShape& shape, const PipelineLink& link)
    : shape_(shape), link_(link), last_worked_(shape.ring_slices) {
  std::atomic_ref(*link.landed).store(0);
}

std::size_t Pipeline::add(std::span<const StridedCopy> copies) {
  const std::size_t before = slices_.size();
  for (const StridedCopy& copy : copies) {
    for (Bytes offset = 0, bytes = copy.bytes(); offset < bytes;) {
      if (slices_.size() == before || slices_.back().bytes == shape_.slice_bytes)
        slices_.push_back({copies_.size(), offset});
      const Bytes part = std::min(bytes - offset, shape_.slice_bytes - slices_.back().bytes);
      slices_.back().bytes += part;
      offset += part;
    }
    copies_.push_back(copy);
  }
  return slices_.size() - before;
}

std::byte* Pipeline::slot_of(std::uint64_t number) const {
  return link_.ring + number % shape_.ring_slices * shape_.slice_bytes;
}

void Pipeline::stage(Slice slice, Step end, std::byte* staged, const std::function<void(StridedCopy&)>& visit) const {
  const std::function<void(StridedCopy&)> pack = [&](StridedCopy& part) {
    part.pack(end, address_of(std::exchange(staged, staged + part.bytes())));
    part.join_axes();
    visit(part);
  };
  for (; slice.bytes != 0; ++slice.copy, slice.offset = 0) {
    const StridedCopy& copy = copies_[slice.copy];
    const Bytes bytes = std::min(slice.bytes, copy.bytes() - slice.offset);
    copy.clip(slice.offset, slice.offset + bytes, pack);
    slice.bytes -= bytes;
  }
}

bool Pipeline::work() {
  std::uint64_t number = claimed_.load(std::memory_order_relaxed);
  do {
    if (number >= open_.load(std::memory_order_acquire)) return false;
  } while (!claimed_.compare_exchange_weak(number, number + 1, std::memory_order_relaxed));
  const auto start = std::chrono::steady_clock::now();
  Bytes streamed = 0;
  stage(slice_at(number), shape_.uploads ? &Stride::to : &Stride::from, slot_of(number), [&](const StridedCopy& part) {
    copy_on_host(part, shape_.streams);
    streamed += gains_by_streaming(part) ? part.bytes() : 0;
  });
  finish_streaming();
  // A GPU reaches lines that a core still holds at less than half the link's rate.
  if (shape_.releases && (!shape_.uploads || (shape_.streams && 2 * streamed < slice_at(number).bytes)))
    release_lines(slot_of(number), slice_at(number).bytes);
  busy_ns_.fetch_add(std::chrono::nanoseconds(std::chrono::steady_clock::now() - start).count(),
                     std::memory_order_relaxed);
  last_worked_[number % shape_.ring_slices].store(number + 1, std::memory_order_release);
  return true;
}

bool Pipeline::drive() {
  // The word holds the low half of the count.
  const Epoch word = std::atomic_ref(*link_.landed).load(std::memory_order_acquire);
  landed_ += static_cast<Epoch>(word - static_cast<Epoch>(landed_));
  if (bypasses_ring()) {
    if (issued_ == posted_) return landed_ == posted_;
    const auto start = std::chrono::steady_clock::now();
    copy_by_runtime(*link_.stream, copies_, false);
    busy_ns_ += std::chrono::nanoseconds(std::chrono::steady_clock::now() - start).count();
    link_.stream->signal(address_of(link_.landed), static_cast<Epoch>(worked_ = ++issued_));
    return false;
  }
  while (last_worked_[worked_ % shape_.ring_slices].load(std::memory_order_acquire) == worked_ + 1) ++worked_;

  // The side that fills the ring may be a whole ring ahead of the side that empties it.
  const auto fillable = [this](std::uint64_t emptied) { return std::min(posted_, emptied + shape_.ring_slices); };
  const std::uint64_t open = shape_.uploads ? fillable(landed_) : landed_;
  if (open != open_.load(std::memory_order_relaxed)) open_.store(open, std::memory_order_release);

  if (posted_ == worked_ + 1 && shape_.slice_bytes <= kSmallestSlice) work();  // quicker than handing it over

  // A call costs as much as a slice, so less than a piece goes only at the end, or to a link that would long stand
  // idle.
  constexpr Bytes kWorthACall = 256 * kKiB;
  const std::uint64_t ready = shape_.uploads ? worked_ : fillable(worked_);
  const bool would_idle =
      landed_ == issued_ && (!shape_.uploads || (posted_ - ready) * shape_.slice_bytes >= kWorthACall);
  if (ready > issued_ && (ready >= issued_ + shape_.piece_slices || ready == posted_ || would_idle))
    issue(std::min(ready, issued_ + shape_.piece_slices));
  return landed_ == posted_ && worked_ == posted_;
}

void Pipeline::issue(std::uint64_t end) {
  piece_.clear();
  Bytes bytes = 0;
  Bytes runs = 0;
  while (issued_ < end) {
    // Slices go together for as long as they follow one another in the copies and in the ring.
    Slice together = slice_at(issued_);
    std::byte* const staged = slot_of(issued_);
    for (++issued_; issued_ < end && issued_ % slices_.size() != 0 && slot_of(issued_) == staged + together.bytes;
         ++issued_)
      together.bytes += slice_at(issued_).bytes;
    stage(together, shape_.uploads ? &Stride::from : &Stride::to, staged,
          [this](StridedCopy& part) { append_copy(piece_, std::move(part)); });
    bytes += together.bytes;
  }
  for (const StridedCopy& part : piece_) runs += part.run_count();
  // The runtime takes about as long over a call as the link does over this much.
  constexpr Bytes kLongRun = 128 * kKiB;
  if (link_.kernel && runs > 2 && bytes / runs < kLongRun) {
    copy_by_kernel(*link_.stream, piece_, *link_.kernel);
    has_used_kernels_ = true;
  } else {
    copy_by_runtime(*link_.stream, piece_, link_.in_batches);
  }
  link_.stream->signal(address_of(link_.landed), last_signal());
}

}  // namespace xferlab::executor
