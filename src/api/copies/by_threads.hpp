#pragma once

// Engines cpu and staged, on threads that sleep between calls.

#include <span>

#include "api/copies/arrays.hpp"
#include "executor/engines/gpu/stream_copies.hpp"

namespace xferlab::copies {

/// How many threads should help the caller's with so many bytes, in so many runs.
std::size_t helpers_for(Bytes bytes, Bytes runs);

void copy_between_hosts(std::span<const StridedCopy> copies, Bytes bytes, std::size_t helpers);

struct StagedCall {
  std::span<const StridedCopy> copies;
  Bytes bytes = 0;
  bool uploads = true;
  std::size_t helpers = 0;
  bool in_batches = false;
  std::optional<executor::KernelRoute> kernel;
};

/// Returns once the host's end is done with. The last pieces of an upload may still be on the stream.
void copy_staged(const CallStream& stream, const StagedCall& call);
/// For pinned memory, where a call must not block: the stream calls the threads. It needs the kernel.
void copy_by_callbacks(const CallStream& stream, const StagedCall& call);

}  // namespace xferlab::copies
