#pragma once

// The producer of a ring that many issuers write at once. This one source runs on AMD and NVIDIA GPUs, on host threads
// and in the simulation; `Access` gives it memory, fences and a clock.
//
// It never blocks. Threads of one AMD wave move in step, so one that spun for its turn would hold back the very thread
// whose turn it is.

#include <cstdint>

#include "executor/packets/put_program.hpp"
#include "executor/packets/words.hpp"

namespace xferlab::executor::sdma {

/// Half of a 32-byte unit of the ring.
struct HalfUnit {
  std::uint32_t a;
  std::uint32_t b;
  std::uint32_t c;
  std::uint32_t d;
};
inline constexpr std::uint64_t kUnitBytes = 2 * sizeof(HalfUnit);

/// Words that pad a unit are zero, which is a no-op.
struct Unit {
  HalfUnit first;
  HalfUnit second;
};

XFERLAB_ANYWHERE Unit copy_unit(const PutStep& step, bool gfx1250) {
  const bool fused = step.op == PutOp::fused_put;
  const CopyWords copy = copy_words(step.from, step.to, step.bytes, fused ? kFusedSignal : 0, gfx1250);
  return {
      {copy.header, copy.count, copy.scopes, copy.from_low},
      {copy.from_high, copy.to_low, copy.to_high, fused ? fused_signal_words(kFusedAdd64, step.word, 1).operation : 0}};
}

/// An atomic that adds 1, or the rest of a fused packet.
XFERLAB_ANYWHERE Unit signal_unit(const PutStep& step, bool gfx1250) {
  if (step.op == PutOp::fused_put) {
    const SignalWords rest = fused_signal_words(kFusedAdd64, step.word, 1);
    return {{rest.address_low, rest.address_high, rest.operand_low, rest.operand_high}, {}};
  }
  const SignalWords add = atomic_words(kAtomicAdd64, step.word, 1, gfx1250);
  return {{add.operation, add.address_low, add.address_high, add.operand_low}, {add.operand_high, 0, 0, 0}};
}

enum class Advance : std::uint8_t {
  blocked,
  moved,
  reserved,      // ring space, which the next call fills
  wants_stores,  // the caller copies last_step(), and releases it to the system
  finished
};

template <class Access>
class Producer {
 public:
  XFERLAB_ANYWHERE Producer(const PutLaunch& launch, std::uint32_t issuer, Access& access)
      : launch_(&launch),
        access_(&access),
        issuer_(issuer),
        at_(launch.first_steps[issuer]),
        step_(launch.steps[at_]) {}

  XFERLAB_ANYWHERE Advance advance() {
    if (step_.op == PutOp::end) return Advance::finished;
    if (step_.op == PutOp::stores) return next(Advance::wants_stores);
    if (step_.op == PutOp::stamp) {
      access_->store_for_system(step_.word, access_->ticks());
      return next();
    }
    if (step_.op == PutOp::announce) return announce();
    if (step_.op == PutOp::wait) return await(step_.word, launch_->epoch, Stall::other_queue);
    if (step_.op == PutOp::await_signals)
      return await(step_.word, std::uint64_t{launch_->epoch - 1} * step_.per_run + step_.count, Stall::signals);
    if (step_.op == PutOp::await_reading) return await_reading();
    return post();
  }

  [[nodiscard]] XFERLAB_ANYWHERE const PutStep* last_step() const { return launch_->steps + at_ - 1; }

 private:
  enum class Stage : std::uint8_t { fresh, begun, written };

  XFERLAB_ANYWHERE Advance next(Advance outcome = Advance::moved) {
    step_ = launch_->steps[++at_];
    stage_ = Stage::fresh;
    stall_ = Stall::none;
    return outcome;
  }

  /// An issuer that has waited too long says where and ends, so that a dead engine never hangs the GPU.
  XFERLAB_ANYWHERE Advance block(Stall stall) {
    const std::uint64_t now = access_->ticks();
    if (stall_ != stall) stalled_at_ = now;
    stall_ = stall;
    if (now - stalled_at_ < launch_->time_limit) return Advance::blocked;
    access_->store_for_system(launch_->stalls + issuer_ * sizeof now,
                              std::uint64_t{at_} << 8U | static_cast<std::uint8_t>(stall));
    step_.op = PutOp::end;
    return Advance::finished;
  }

  XFERLAB_ANYWHERE Advance await(std::uint64_t word, std::uint64_t least, Stall stall) {
    return access_->load_from_system(word) >= least ? next() : block(stall);
  }

  XFERLAB_ANYWHERE Advance await_reading() {
    if (stage_ == Stage::fresh) start_ = access_->load(step_.ring.committed);
    stage_ = Stage::begun;
    return await(step_.ring.read, start_, Stall::reading);
  }

  XFERLAB_ANYWHERE Advance announce() {
    access_->release();
    if (step_.count == 1 || (access_->add(step_.counter, 1) + 1) % step_.count == 0) {
      if (step_.count != 1) access_->release();
      access_->store_for_system(step_.word, launch_->epoch);
    }
    return next();
  }

  /// Strictly less than a whole ring may be outstanding. The read pointer is far away, so it is read only if need be.
  XFERLAB_ANYWHERE bool has_space(std::uint64_t end) {
    const SharedRing& ring = step_.ring;
    if (known_ring_ == ring.read && end - known_read_ < ring.bytes) return true;
    known_ring_ = ring.read;
    known_read_ = access_->load_from_system(ring.read);
    return end - known_read_ < ring.bytes;
  }

  XFERLAB_ANYWHERE void write(std::uint64_t pointer, const Unit& unit) {
    const std::uint64_t address = step_.ring.start + (pointer & (step_.ring.bytes - 1));
    access_->store_half(address, unit.first);
    access_->store_half(address + sizeof unit.first, unit.second);
  }

  /// No packet straddles the end of the ring: one unit cannot, and a ring with fused packets holds nothing shorter.
  XFERLAB_ANYWHERE Advance post() {
    const SharedRing& ring = step_.ring;
    const bool two_units = step_.op == PutOp::put_and_signal || step_.op == PutOp::fused_put;
    const std::uint64_t bytes = two_units ? 2 * kUnitBytes : kUnitBytes;
    if (stage_ == Stage::fresh) {
      start_ = access_->add(ring.reserved, bytes);
      stage_ = Stage::begun;
      return Advance::reserved;
    }
    const std::uint64_t end = start_ + bytes;
    if (stage_ == Stage::begun) {
      if (!has_space(end)) return block(Stall::space);
      if (step_.op != PutOp::ring_signal) write(start_, copy_unit(step_, launch_->gfx1250));
      if (step_.op != PutOp::put) write(end - kUnitBytes, signal_unit(step_, launch_->gfx1250));
      stage_ = Stage::written;
    }
    if (access_->load(ring.committed) != start_) return block(Stall::turn);
    access_->drain();  // the packet before the pointer that shows it
    access_->store(ring.write, end);
    access_->drain();  // the pointer before the doorbell
    access_->store_for_system(ring.doorbell, end);
    access_->drain();  // this doorbell before the next issuer's
    access_->store(ring.committed, end);
    return next();
  }

  const PutLaunch* launch_;
  Access* access_;
  std::uint32_t issuer_;
  std::uint32_t at_;
  PutStep step_;
  Stage stage_ = Stage::fresh;
  Stall stall_ = Stall::none;
  std::uint64_t start_ = 0;
  std::uint64_t stalled_at_ = 0;
  std::uint64_t known_ring_ = 0;
  std::uint64_t known_read_ = 0;
};

}  // namespace xferlab::executor::sdma
