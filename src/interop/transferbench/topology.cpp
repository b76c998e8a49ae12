// The devices, as TransferBench numbers and lists them when it has no arguments.

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "base/text.hpp"
#include "interop/transferbench/modes.hpp"

namespace xferlab::interop::dropin::tb {
namespace {

using Rows = std::vector<std::vector<std::string>>;

std::string ruled(const Rows& rows, const Layout& layout) {
  if (rows.size() == 1) return "";
  std::vector<std::size_t> widths(rows.front().size());
  for (const auto& row : rows) {
    for (std::size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], row[i].size());
  }
  std::string text = "\n";
  for (const auto& row : rows) {
    std::vector<std::string> cells;
    std::vector<std::string> dashes;
    for (std::size_t i = 0; i < row.size(); ++i) {
      cells.push_back(fmt::format(" {:<{}} ", printable(row[i]), i + 1 == row.size() ? 0 : widths[i]));
      dashes.emplace_back(widths[i] + 2, '-');
    }
    cells.back().pop_back();
    text += fmt::format("{}\n", fmt::join(cells, layout.csv ? "," : "|"));
    if (&row == &rows.front() && !layout.csv) text += fmt::format("{}\n", fmt::join(dashes, "+"));
  }
  return text;
}

std::string number_or_none(std::optional<std::size_t> number) { return number ? std::to_string(*number) : "N/A"; }

template <class IsNear>
std::string gpus_near(const Topology& topology, const IsNear& is_near) {
  std::vector<std::size_t> near;
  for (std::size_t i = 0; i < topology.gpus.size(); ++i) {
    if (is_near(topology.gpus[i])) near.push_back(i);
  }
  return near.empty() ? "N/A" : fmt::format("{}", fmt::join(near, " "));
}

Rows host_rows(const Topology& topology) {
  Rows rows{{"", "#Cpus", "Closest GPU(s)"}};
  for (std::size_t i = 0; i < topology.hosts.size(); ++i) {
    rows.push_back({fmt::format("NUMA {:02} ({:02})", i, topology.hosts[i].os_index),
                    std::to_string(topology.hosts[i].cores),
                    gpus_near(topology, [i](const GpuInfo& info) { return info.nearest_host == i; })});
  }
  return rows;
}

Rows nic_rows(const Topology& topology) {
  Rows rows{{"NIC", "Device Name", "Active", "PCIe Bus ID", "NUMA", "Closest GPU(s)"}};
  for (std::size_t i = 0; i < topology.nics.size(); ++i) {
    const NicInfo& nic = topology.nics[i];
    rows.push_back({std::to_string(i), nic.name, nic.problem.empty() ? "Yes" : "No", nic.pci_address,
                    number_or_none(nic.nearest_host), gpus_near(topology, [i](const GpuInfo& info) {
                      return std::ranges::count(info.near_nics, i) != 0;
                    })});
  }
  return rows;
}

/// The kind, and how many hops.
std::string link_word(const Link* link) {
  if (link == nullptr) return "N/A";
  if (link->kind == LinkKind::xgmi) return link->relayed ? "XGMI-2" : "XGMI-1";
  if (link->kind == LinkKind::nvlink) return "NVLINK";
  return link->kind == LinkKind::pcie ? "PCIE" : "PEER";
}

Rows gpu_rows(const Topology& topology) {
  Rows rows{{""}};
  for (std::size_t i = 0; i < topology.gpus.size(); ++i) {
    const GpuInfo& info = topology.gpus[i];
    rows.front().push_back(Memory{gpu(i)}.label());
    auto& row = rows.emplace_back(1, Memory{gpu(i)}.label());
    for (std::size_t peer = 0; peer < topology.gpus.size(); ++peer) row.push_back(link_word(info.link_to(gpu(peer))));
    const std::size_t engines = info.copy_engines.count();
    row.insert(row.end(), {info.pci_address, std::to_string(info.compute_units), number_or_none(info.nearest_host),
                           engines == 0 ? "N/A" : std::to_string(engines),
                           info.near_nics.empty() ? "N/A" : std::to_string(info.near_nics.front()), info.model});
  }
  rows.front().insert(rows.front().end(), {"PCIe Bus ID", "#CUs", "NUMA", "#DMA", "NIC", "Model"});
  return rows;
}

}  // namespace

std::string topology_text(const Topology& topology, const Layout& layout) {
  const std::size_t hosts = topology.hosts.size();
  const std::string counts =
      layout.csv
          ? fmt::format("NumCpus,{}\nNumGpus,{}\nNumNics,{}\n", hosts, topology.gpus.size(), topology.nics.size())
          : fmt::format(
                "\nDetected Topology:\n==================\n  {} configured CPU NUMA node(s)\n  {} GPU device(s)\n"
                "  {} Supported NIC device(s)\n",
                hosts, topology.gpus.size(), topology.nics.size());
  return counts + ruled(host_rows(topology), layout) + ruled(nic_rows(topology), layout) +
         ruled(gpu_rows(topology), layout);
}

}  // namespace xferlab::interop::dropin::tb
