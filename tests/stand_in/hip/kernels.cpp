// The device code's entry points, on the host. Of the transfer kernels only that of a lone copy is here.

#include "executor/engines/gpu/vendor/kernels.hpp"

#include <cstring>

#include "machine/vendor/data_kernels.hpp"
#include "model/content.hpp"
#include "stand_in/hip/runtime.hpp"
#include "support/namespaces.hpp"

namespace xferlab::executor::vendor {
namespace {

using stand_in::Hip;

void refuse_launch() { Hip::last_error() = hipErrorNotSupported; }

}  // namespace

const void* transfer_kernel_address(KernelPath /*path*/) { return nullptr; }
std::vector<const void*> sole_copy_kernel_addresses() { return {}; }
std::vector<const void*> lone_move_kernel_addresses() { return {}; }
const void* hold_kernel_address() { return nullptr; }

void launch_transfers(RawStream /*stream*/, const KernelLaunch& /*launch*/) { refuse_launch(); }
void launch_puts(RawStream /*stream*/, const sdma::PutLaunch& /*launch*/) { refuse_launch(); }
void launch_load(RawStream /*stream*/, const LoadLaunch& /*launch*/) { refuse_launch(); }
void launch_features(RawStream /*stream*/, DeviceFeatures* features) { *features = {}; }
void launch_ticks(RawStream /*stream*/, std::uint64_t* ticks) {
  *ticks = static_cast<std::uint64_t>(std::chrono::steady_clock::now().time_since_epoch().count());
}

void launch_hold(RawStream stream, const HoldLaunch& launch) {
  const std::scoped_lock lock(Hip::only().mutex);
  if (Hip::only().may_launch(stream, {launch.arrivals})) *launch.held = 1;
  if (Hip::only().held_copies != Hip::Held::none) Hip::only().hold_release = const_cast<std::uint32_t*>(launch.release);
}

void launch_sole_copy(RawStream stream, const KernelLaunch& launch) {
  const std::scoped_lock lock(Hip::only().mutex);
  if (!Hip::only().may_launch(stream, {launch.sole.from, launch.sole.to, launch.sole.counter})) return;
  stream->work.emplace_back([launch] {
    const SoleCopy& copy = launch.sole;
    std::atomic_ref(launch.mailbox->parked) = launch.epoch;
    if (copy.gate != nullptr && std::atomic_ref(*copy.gate) < launch.epoch) return false;
    std::memcpy(copy.to, copy.from, copy.bytes);
    std::atomic_ref(*copy.signal) = launch.epoch;
    return true;
  });
}

}  // namespace xferlab::executor::vendor

namespace xferlab::machine::vendor {
namespace {

/// Calls work(number, tile, thread) as the kernels' grids do, unless the launch fails.
template <class Work>
void for_each_thread(const PieceTable& table, const Work& work) {
  stand_in::Hip& hip = stand_in::Hip::only();
  const std::scoped_lock lock(hip.mutex);
  ++hip.data_launches;
  if (!hip.may_launch(nullptr, {table.pieces, table.first_damaged})) return;
  for (std::uint64_t tile = 0; tile < table.tiles; ++tile) {
    const std::uint64_t number = piece_of_tile(table, tile);
    const Piece& piece = table.pieces[number];
    if (piece.recipe.count != 0 && hip.owner_of(piece.recipe.terms) != stand_in::Hip::current())
      stand_in::Hip::last_error() = hipErrorIllegalAddress;
    if (!hip.may_launch(nullptr, {piece.base})) return;
    const std::uint64_t threads = std::min<std::uint64_t>(kTileThreads, words_of(piece).count);  // the others idle
    for (unsigned thread = 0; thread < threads; ++thread) work(number, tile, thread);
  }
}

}  // namespace

void launch_fill(const PieceTable& table) {
  for_each_thread(table, [&table](std::uint64_t number, std::uint64_t tile, unsigned thread) {
    fill_own_words(table.pieces[number], tile, thread);
  });
}

void launch_verify(const PieceTable& table) {
  for_each_thread(table, [&table](std::uint64_t number, std::uint64_t tile, unsigned thread) {
    Piece& piece = table.pieces[number];
    const DeviceDamage own = check_own_words(piece, tile, thread);
    if (own.count == 0) return;
    piece.damage = {std::min(piece.damage.first, own.first), piece.damage.count + own.count};
    *table.first_damaged = std::min<AtomicCount>(*table.first_damaged, number);
  });
}

void launch_sweep(std::uint8_t* /*buffer*/, std::uint64_t /*bytes*/) { executor::vendor::refuse_launch(); }

}  // namespace xferlab::machine::vendor
