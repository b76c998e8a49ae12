#pragma once

// Puts copies on a stream that something else orders: by the runtime's calls, or by the kernel for runs.

#include <optional>
#include <span>

#include "executor/engines/gpu/run_plan.hpp"
#include "executor/engines/gpu/runtime.hpp"

namespace xferlab::executor {

/// What the launches of a kernel need to know of the GPU and of the copies' ends.
struct KernelRoute {
  Heading heading{};
  bool over_host_link = false;
  bool is_amd = false;
  std::size_t compute_units = 1;
  std::size_t table_bytes = kUsualTableBytes;
  std::optional<std::size_t> max_blocks = {};
};

/// Pages that have one layout, in one or more layers.
struct PageCopy {
  const StridedCopy& page;          // which starts at an offset from the start of a page
  std::span<const RunEnds> layers;  // where their first pages are
  std::size_t count = 0;
  PageIndices from;
  PageIndices to;
  /// The indices of an end whose `index_bytes` is 0.
  std::span<const std::uint32_t> from_indices;
  std::span<const std::uint32_t> to_indices;
};

/// Whether the runtime's 2D call takes this axis of a copy as its rows.
bool takes_2d_call(const StridedCopy& copy, const Stride& rows);
/// Rows go by that call where it takes them. Each other run is a call, or a part of a batch.
void copy_by_runtime(Stream& stream, std::span<const StridedCopy> copies, bool in_batches);
/// Contiguous copies share a launch, and so do strided ones of one layout, as far as its table has room.
void copy_by_kernel(Stream& stream, std::span<const StridedCopy> copies, const KernelRoute& route);
/// The page has at most kMaxRunAxes axes and kMostRunBytes.
void copy_by_kernel(Stream& stream, const PageCopy& pages, const KernelRoute& route);

}  // namespace xferlab::executor
