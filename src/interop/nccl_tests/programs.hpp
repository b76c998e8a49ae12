#pragma once

// What both the reader and the writer of nccl-tests' logs must know.

#include "model/settings.hpp"

namespace xferlab::interop::nccl_tests {

struct TestProgram {
  Pattern pattern{};
  std::string_view name;
  bool chunked = false;  // its `count` is one rank's share of its `size`
  bool rooted = false;
};

inline constexpr auto kPrograms = std::to_array<TestProgram>({
    {Pattern::all_reduce, "all_reduce_perf", false, false},
    {Pattern::reduce_scatter, "reduce_scatter_perf", true, false},
    {Pattern::all_gather, "all_gather_perf", true, false},
    {Pattern::all_to_all, "alltoall_perf", true, false},
    {Pattern::ring, "sendrecv_perf", false, false},
    {Pattern::broadcast, "broadcast_perf", false, true},
    {Pattern::reduce, "reduce_perf", false, true},
    {Pattern::gather, "gather_perf", true, true},
    {Pattern::scatter, "scatter_perf", true, true},
});

// Starts of the lines that only xferlab writes.
inline constexpr std::string_view kWriterLine = "# Written by xferlab ";
inline constexpr std::string_view kSimulatedLine = "# SIMULATED";
inline constexpr std::string_view kRemarkLine = "# Cases: ";

}  // namespace xferlab::interop::nccl_tests
