#pragma once

#include "base/units.hpp"

/// Bounds on input, set well above real use, so that a slip ends in a message and not in an exhausted machine.
namespace xferlab::limits {

inline constexpr Bytes kFileBytes = 256 * kMiB;
inline constexpr Bytes kResultsBytes = 16 * kGiB;
inline constexpr std::size_t kNesting = 64;
inline constexpr std::size_t kAliasedNodes = 1'000'000;
inline constexpr std::size_t kXmlElements = 2'000'000;
inline constexpr Bytes kSize = 1024 * kTiB;
inline constexpr std::size_t kRanks = 16384;
inline constexpr std::size_t kNodes = 4096;
inline constexpr std::size_t kTransfers = 1'100'000;        // in one case
inline constexpr std::size_t kMatrixRanks = 1049;           // the most whose pairs are within that
inline constexpr std::size_t kSheetCells = 10'000'000;      // of a CSV file, with the empty ones
inline constexpr std::size_t kAllTransfers = 10'000'000;    // for each node, over all cases
inline constexpr std::size_t kPatternSteps = 4096;          // in one case
inline constexpr std::size_t kPlanes = 100'000;             // in one case, where they are not just more rows
inline constexpr std::size_t kLoneRows = 300'000;           // that validation follows one by one, in one case
inline constexpr std::size_t kWildcardTransfers = 100'000;  // from one TransferBench line
inline constexpr std::size_t kDependencies = 20'000'000;    // pairs of transfers that `after` orders, in one case
inline constexpr std::size_t kReplayedCopies = 500'000;     // of a profile, in one case
inline constexpr std::size_t kProfiledEvents = 20'000'000;  // copies, kernels and waits
inline constexpr std::size_t kProfiledStreams = 100'000;
inline constexpr Bytes kProfiledBytes = 1024 * kSize;  // of all its copies
inline constexpr Bytes kProfiledValue = 64 * kMiB;     // one string of a trace
inline constexpr std::size_t kCases = 100'000;
inline constexpr std::size_t kProcesses = 1000;
inline constexpr std::size_t kCount = 100'000'000;  // of iterations, workers, chunks and the like

inline constexpr Bytes kDumpBytes = 4 * kMiB;
inline constexpr std::size_t kDumpDevices = 256;  // of each kind: hosts, GPUs and NICs
inline constexpr std::size_t kDumpLanes = 64;     // of a PCIe link, or between two GPUs

}  // namespace xferlab::limits
