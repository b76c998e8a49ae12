#include "machine/kfd_topology.hpp"

#include <fmt/format.h>

#include "base/error.hpp"
#include "base/text.hpp"
#include "machine/system_files.hpp"

namespace xferlab::machine {
namespace {

namespace fs = std::filesystem;

std::map<std::uint64_t, fs::path> numbered_folders(const fs::path& parent) {
  std::map<std::uint64_t, fs::path> folders;
  std::error_code ignored;
  for (const auto& entry : fs::directory_iterator(parent, ignored)) {
    if (const auto number = to_unsigned(entry.path().filename().string())) folders[*number] = entry.path();
  }
  return folders;
}

void read_links(const fs::path& parent, bool indirect, KfdNode& node) {
  for (const auto& [number, folder] : numbered_folders(parent)) {
    auto link = read_properties(folder / "properties");
    if (!link.contains("node_to")) continue;
    node.links.push_back({link["node_to"], link["type"], link["recommended_sdma_engine_id_mask"], link["flags"],
                          indirect, link["weight"], link["max_bandwidth"]});
  }
}

std::optional<Bytes> read_memory(const fs::path& banks) {
  std::optional<Bytes> total;
  for (const auto& [number, folder] : numbered_folders(banks)) {
    auto bank = read_properties(folder / "properties");
    constexpr std::uint64_t kLastRealHeap = 2;  // system, public VRAM, private VRAM
    if (bank.contains("size_in_bytes") && bank["heap_type"] <= kLastRealHeap)
      total = total.value_or(0) + bank["size_in_bytes"];
  }
  return total;
}

}  // namespace

std::uint64_t KfdNode::property(const std::string& name) const {
  const auto found = properties.find(name);
  return found == properties.end() ? 0 : found->second;
}

std::string KfdNode::pci_address() const {
  const std::uint64_t location = property("location_id");
  return fmt::format("{:04x}:{:02x}:{:02x}.{:x}", property("domain"), location >> 8U, (location >> 3U) & 0x1FU,
                     location & 7U);
}

KfdTopology read_kfd_topology(const fs::path& folder, const fs::path& pci_devices,
                              std::vector<std::uint64_t>* unreadable) {
  KfdTopology topology;
  for (const auto& nodes : {folder / "nodes", folder / "topology/nodes", folder}) {
    if (!topology.empty()) break;
    for (const auto& [number, path] : numbered_folders(nodes)) {
      KfdNode node{number,
                   read_properties(path / "properties"),
                   read_number_fact(path / "gpu_id"),
                   read_memory(path / "mem_banks"),
                   {},
                   {}};
      if (!node.properties.contains("simd_count")) {
        if (unreadable != nullptr) unreadable->push_back(number);
        continue;
      }
      read_links(path / "io_links", false, node);
      read_links(path / "p2p_links", true, node);
      std::string address = node.pci_address();
      address.back() = '0';
      if (node.is_gpu()) node.module_id = read_number_fact(pci_devices / address / "xgmi_physical_id");
      topology.push_back(std::move(node));
    }
  }
  if (topology.empty())
    throw InputError(fmt::format("{} holds no KFD topology: there is no nodes/N/properties in it", folder.string()));
  return topology;
}

}  // namespace xferlab::machine
