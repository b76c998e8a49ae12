#pragma once

#include <limits>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "model/place.hpp"
#include "model/rates.hpp"
#include "model/settings.hpp"

namespace xferlab {

inline constexpr std::size_t kUnlimited = std::numeric_limits<std::size_t>::max();

/// What an engine does natively on one device. The planner refuses anything beyond it.
struct Capabilities {
  std::size_t fan_out = 1;      // destinations of one command
  Bytes fan_out_alignment = 1;  // they must be equal modulo this
  std::size_t max_sources = 1;  // more than one are summed
  bool fills = false;
  bool broadcasts_fills = true;
  bool reads = false;
  bool shapes = false;  // one command copies rows and planes
  bool computes = false;
  bool timestamps = false;
  bool gpu_clock = false;               // it can time a whole run
  std::optional<Bytes> swap_alignment;  // none: no swap
  bool waits = true;                    // for signals between queues, and for gates
  bool gates = true;
  bool always_gated = false;
  bool pageable_memory = false;
  bool managed_memory = true;
  bool stages = false;  // through the host, between GPUs that have no peer access
  bool host_to_host = true;
  bool borrows_copy_engines = false;             // between GPUs, where they have any
  bool works_at_an_end = false;                  // a third GPU cannot be made to copy
  bool shares_completion = false;                // a device's queues count down to one signal
  bool one_launch = false;                       // starts all of a device's queues
  bool host_driven = false;                      // its queues advance only while the submitting thread polls them
  std::vector<SyncKind> syncs{SyncKind::fence};  // the first is the default
  std::size_t max_workers = 1;
  std::size_t max_queues = kUnlimited;
  std::size_t max_waiting_workers = kUnlimited;  // over all of a device's queues, once any of them waits
  std::size_t max_gated_commands = kUnlimited;   // in one queue
  std::size_t engine_ids = 0;                    // 0: engines cannot be chosen by number
  std::size_t queues_per_engine_id = kUnlimited;
  std::uint64_t engine_ids_in_use = 0;  // a mask of those that hold one queue fewer
  Bytes host_bytes_per_queue = 0;
  std::size_t max_gated_link_commands = 0;  // in place of max_gated_commands for batches to or from the host, if more
  bool graphs = false;                      // a GPU's work can be built once, and launched as a whole
  bool batch_calls = false;                 // one call starts many copies, and is no mere loop
  bool batch_options = false;               // that call takes an order of access, and a wish for overlap
  bool signals_by_kernels = false;          // so a gate or a signal needs a compute unit
  bool issued_by_gpu = false;               // a kernel can write its queues
  bool ll128 = false;
  bool thread_blocks = false;  // it launches blocks whose size can be chosen
  bool cache_hints = false;
  bool copy_engine_collectives = false;
};

using EngineOffers = std::map<EngineKind, Capabilities>;

struct HostInfo {
  std::size_t os_index = 0;
  std::size_t cores = 0;
  std::optional<Bytes> available_bytes;
  EngineOffers engines;
  std::vector<std::size_t> near_nics = {};  // those that are usable and equally near, best first
  std::vector<std::size_t> dead_nics = {};  // those that it would use first, if they were usable
  bool only_by_name = false;                // `hosts` leaves it out
  std::size_t tray = 0;                     // of an NVLink domain that is taken as one machine
};

/// `direct` is peer access over a link of which nothing is known.
enum class LinkKind : std::uint8_t { direct, pcie, xgmi, nvlink };

constexpr auto keywords(LinkKind /*tag*/) {
  using enum LinkKind;
  return std::array{Keyword{direct, "direct"}, Keyword{pcie, "pcie"}, Keyword{xgmi, "xgmi"}, Keyword{nvlink, "nvlink"}};
}

/// A GPU's way to another device's memory.
struct Link {
  Device to;
  LinkKind kind = LinkKind::direct;
  std::uint64_t engine_mask = 0;  // the SDMA engines that the driver recommends; bit e is engine e
  bool whole_lines = false;       // a warp's store of one line arrives all at once
  std::size_t lanes = 1;          // xGMI links, or NVLinks that join the two alone; 0 if that is not known
  bool relayed = false;           // by another GPU

  [[nodiscard]] bool is_fast() const { return to.is_gpu() && (kind == LinkKind::xgmi || kind == LinkKind::nvlink); }
};

/// A PCIe switch or device, and what the link above it can do at best, whatever its state now. 0 is unknown.
struct PciStep {
  std::string address;
  double gt_per_s = 0;
  std::size_t lanes = 0;
};

/// From the socket down: the switches, and then the device. Empty if nothing is known.
using PciPath = std::vector<PciStep>;

enum class Dialect : std::uint8_t { gfx9, gfx1250 };

constexpr auto keywords(Dialect /*tag*/) {
  using enum Dialect;
  return std::array{Keyword{gfx9, "gfx9"}, Keyword{gfx1250, "gfx1250"}, Keyword{gfx9, "gfx90a"},
                    Keyword{gfx9, "gfx942"}, Keyword{gfx9, "gfx950"}};
}

/// An AMD GPU's copy engines. The host engines are numbered first.
struct CopyEngines {
  Dialect dialect = Dialect::gfx9;
  std::size_t host_engines = 0;
  std::size_t xgmi_engines = 0;
  std::optional<std::size_t> module_id;  // its position on the board, which no other numbering follows
  bool engine0_only_uploads = false;
  bool odd_engines_miss_gpu_doorbells = false;  // a driver defect on gfx942 and gfx950
  std::size_t queues_per_engine = 0;
  bool swaps = false;
  bool atomics = false;              // of 64 bits, to the host
  std::uint64_t engines_in_use = 0;  // a mask of those on which HIP, or filling and checking, takes a queue
  Bytes save_area_bytes = 0;         // of host memory, that the driver takes for each queue

  [[nodiscard]] std::size_t count() const { return host_engines + xgmi_engines; }
};

struct GpuInfo {
  std::string model;
  std::string arch;
  std::string pci_address;
  std::size_t compute_units = 0;
  std::size_t clock_mhz = 0;  // peak; 0 if unknown
  std::size_t memory_clock_mhz = 0;
  std::optional<Bytes> available_bytes;
  std::optional<std::size_t> nearest_host;
  std::vector<std::size_t> near_nics;
  std::vector<std::size_t> dead_nics;
  std::vector<Link> links;
  std::size_t switch_links = 0;  // active NVLinks to an NVSwitch, which all of its `nvlink` peers then share
  PciPath pci_path;
  CopyEngines copy_engines;
  std::vector<Field> details;  // what the driver says, for `topology`
  std::string problem;         // why it cannot be used
  EngineKind default_engine;
  EngineOffers engines;

  [[nodiscard]] const Link* link_to(Device device) const;
  [[nodiscard]] bool is_amd() const { return arch.starts_with("gfx"); }
};

/// An RDMA device, and the first of its ports that is active.
struct NicInfo {
  std::string name;
  std::string pci_address;
  std::string transport;  // InfiniBand or RoCE
  std::size_t port = 0;
  std::string gid;  // the one that is used unless gid_index says otherwise
  Bytes max_message = 0;
  std::optional<std::size_t> nearest_host;
  std::string problem;    // why it cannot be used
  std::string rate = {};  // as the driver words it
  Bytes mtu = 0;
  PciPath pci_path = {};
  bool is_down = false;  // it has no active port, which is then its problem

  /// Of its wire.
  [[nodiscard]] std::optional<double> gb_per_s() const;
};

/// A GPU or a NIC that a machine should have, and that is not among its devices.
struct LostDevice {
  enum class Kind : std::uint8_t { gpu, nic };
  enum class Cause : std::uint8_t { off_the_bus, no_response, no_driver, not_listed };

  Kind kind{};
  Cause cause{};
  std::string pci_address;       // empty if it is not known
  std::string former_name = {};  // which the next device has taken; only a machine file knows it
};

/// One machine; or a cluster, which has its `nodes` and no devices of its own.
struct Topology {
  std::string name;
  std::string hostname;  // of a real machine
  std::vector<Topology> nodes;
  std::shared_ptr<const SourceText> file;  // the machine file, if there is one
  bool simulated = false;
  std::optional<double> drift;  // of a simulated machine: its noise between processes
  std::optional<Rates> rates;   // of a simulated machine, in place of those of its chips
  std::vector<PartChange> changed_parts;
  bool plan_only = false;  // there is no machine behind it
  bool guest = false;      // a virtual machine, and not bare metal
  std::vector<HostInfo> hosts;
  std::vector<GpuInfo> gpus;
  std::vector<NicInfo> nics;
  std::vector<LostDevice> lost;
  std::string gpus_hidden_by;   // a scheduler, a variable or a machine file; empty if all GPUs are shown
  std::size_t hidden_gpus = 0;  // 0 also if their number is not known
  bool hides_nics = false;
  std::vector<MemoryKind> host_memory_kinds;  // besides the default, that its GPUs can use
  std::vector<MemoryKind> gpu_memory_kinds;
  std::map<EngineKind, std::string> missing_engines;  // with the reason
  std::vector<std::string> left_out;                  // devices, each with the reason
  std::vector<std::string> warnings;                  // about its machine file
  std::optional<double> processor_limit;              // of its container, in processors' worth of time
  std::string unusable_gpus;                          // why GPUs that are present cannot be used
  std::vector<Field> environment;                     // versions and other facts that results record

  /// The nodes of a cluster, or this one machine.
  [[nodiscard]] std::span<const Topology> members() const {
    return nodes.empty() ? std::span(this, 1) : std::span(nodes);
  }
  [[nodiscard]] const Topology& node_of(Device device) const { return members()[device.node.value_or(0)]; }
  /// A node's number as a plan has it: none, if it is the only one.
  [[nodiscard]] std::optional<std::size_t> node_label(std::size_t node) const;
  /// Of every node, in order.
  [[nodiscard]] std::vector<Place> all_places(DeviceKind kind) const;
  /// Usable or not, so that a dead one is reported and not passed over. A node with none counts as having nic0.
  [[nodiscard]] std::vector<Place> all_nics() const;
  /// Of one machine: whether others, who cannot be seen from here, may be using its host's links and memory.
  [[nodiscard]] bool shares_host_links() const { return guest || (!simulated && !gpus_hidden_by.empty()); }
  /// Whether any GPU is installed, usable or not.
  [[nodiscard]] bool has_gpus() const;

  [[nodiscard]] const GpuInfo& gpu_info(Device device) const { return node_of(device).gpus.at(device.index); }
  [[nodiscard]] const std::vector<std::size_t>& near_nics(Device device) const;
  [[nodiscard]] const std::vector<std::size_t>& dead_nics(Device device) const;
  /// Whether a NIC of this number is down on all of several nodes, and so is taken to have no cable.
  [[nodiscard]] bool is_spare_nic(std::size_t nic) const;
  /// Whether their nodes are processes of one machine.
  [[nodiscard]] bool share_a_host(Device a, Device b) const;
  [[nodiscard]] bool has(Device device) const;
  [[nodiscard]] const EngineOffers& engines_of(Device device) const;
  [[nodiscard]] bool offers(EngineKind engine) const;
  [[nodiscard]] std::string why_missing(EngineKind engine) const;
  [[nodiscard]] std::optional<Bytes> available_bytes(Device device) const;
};

/// The numbers of the bits that are set.
std::vector<std::size_t> engines_in(std::uint64_t mask);

/// The cluster of these machines.
Topology join_nodes(std::vector<Topology> nodes);
/// Lets every device of one machine use the engine.
void offer_everywhere(Topology& topology, EngineKind engine, const Capabilities& can);

}  // namespace xferlab
