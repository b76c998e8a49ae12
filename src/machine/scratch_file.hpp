#pragma once

#include <map>

#include "machine/machine.hpp"
#include "machine/placed_extent.hpp"

namespace xferlab::machine {

/// A buffer on a disk, or behind mapped memory: a new file with no name, which the system removes however the process
/// ends. Every call throws RunError with the cause.
class ScratchFile {
 public:
  /// The offset of the buffer, after its guard. It is round, so that requests do not straddle a device's stripes.
  static constexpr Bytes kStart = 4 * kMiB;

  /// Reserves the space.
  ScratchFile(const std::string& folder, Bytes guarded_bytes);

  [[nodiscard]] const executor::DiskFile& file() const { return file_; }

  /// The buffer with its guards, shared with the file. Its pages are in the page cache, by the calling thread's NUMA
  /// policy.
  [[nodiscard]] executor::Allocation map() const;
  /// Sends the pages of that mapping to the disk, from which they must then come back.
  void evict_mapping(std::byte* start) const;

  // These leave nothing in the page cache, so that a check reads the device and a run does not pay for a fill.
  void fill(PlacedExtents extents) const;
  [[nodiscard]] std::optional<ExtentDamage> first_damage(PlacedExtents extents) const;
  void evict() const;

 private:
  /// Closes it in the end. Passes on a failure.
  int own(int descriptor);
  void create(const std::string& folder);
  void find_direct_io();
  void reserve() const;

  Bytes guarded_bytes_;
  executor::DiskFile file_;
  std::vector<executor::ScopedHandle> descriptors_;
};

/// One for each of this node's buffers on disks or in mapped memory, once it is clear that all of them fit.
std::map<BufferId, ScratchFile> make_scratch_files(const Program& program);

}  // namespace xferlab::machine
