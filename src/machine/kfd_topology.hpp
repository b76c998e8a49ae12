#pragma once

// What AMD's kernel driver publishes under /sys/class/kfd/kfd/topology, on a live machine or in a saved copy.

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/units.hpp"

namespace xferlab::machine {

inline constexpr std::uint64_t kKfdPcieLink = 2;
inline constexpr std::uint64_t kKfdXgmiLink = 11;

struct KfdLink {
  std::uint64_t to = 0;  // a node, which may be absent
  std::uint64_t type = kKfdPcieLink;
  std::uint64_t engine_mask = 0;
  std::uint64_t flags = 0;
  bool indirect = false;
  std::uint64_t weight = 0;
  std::uint64_t megabytes_per_s = 0;
};

struct KfdNode {
  std::uint64_t number = 0;
  std::map<std::string, std::uint64_t> properties;
  std::optional<std::uint64_t> gpu_id;
  std::optional<Bytes> memory_bytes;
  std::optional<std::size_t> module_id;
  std::vector<KfdLink> links;

  /// 0 if the node does not say.
  [[nodiscard]] std::uint64_t property(const std::string& name) const;
  [[nodiscard]] bool is_gpu() const { return property("simd_count") > 0; }
  /// In a partition mode its function digit is the partition's number.
  [[nodiscard]] std::string pci_address() const;
};

/// In the order of their numbers.
using KfdTopology = std::vector<KfdNode>;

/// `folder` holds `nodes`, or a `topology` folder that does. Nodes that cannot be read, as in a container, are left
/// out and listed in `unreadable`. Module ids come from `pci_devices`, if it is there.
KfdTopology read_kfd_topology(const std::filesystem::path& folder, const std::filesystem::path& pci_devices,
                              std::vector<std::uint64_t>* unreadable = nullptr);

}  // namespace xferlab::machine
