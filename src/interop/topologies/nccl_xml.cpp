#include "interop/topologies/nccl_xml.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <algorithm>
#include <bit>
#include <cmath>
#include <set>

#include "base/text.hpp"
#include "interop/topologies/gpu_hosts.hpp"
#include "model/limits.hpp"
#include "parser/documents/map_reader.hpp"
#include "parser/documents/xml.hpp"

namespace xferlab::interop {
namespace {

/// In lower case; empty if there is none.
std::string nccl_word(const parser::XmlElement& element, std::string_view key) {
  const Node* value = parser::MapReader(element.attributes, "").find(key);
  return value != nullptr ? lower_case(trim(value->text)) : "";
}

[[noreturn]] void refuse_attribute(const parser::XmlElement& element, std::string_view key, std::string_view expected) {
  throw InputError(element.attributes.where, fmt::format("'{}' of <{}> must be {}, not '{}'", key, element.name,
                                                         expected, printable(nccl_word(element, key))));
}

/// NCCL writes what it does not know as -1, or as nothing.
std::optional<std::size_t> nccl_number(const parser::XmlElement& element, std::string_view key,
                                       std::size_t most = limits::kCount) {
  const std::string word = nccl_word(element, key);
  if (word.empty() || word == "-1") return std::nullopt;
  const auto number = to_unsigned(word);
  if (!number || *number > most) refuse_attribute(element, key, fmt::format("a whole number up to {}", most));
  return number;
}

PciStep nccl_step(const parser::XmlElement& pci) {
  constexpr std::size_t kUnknownWidth = 255;  // as sysfs has it for a device with no link
  constexpr double kFastest = 1024;
  PciStep step{printable(nccl_word(pci, "busid"))};
  if (step.address.empty()) throw InputError(pci.attributes.where, "<pci> needs 'busid'");
  if (to_unsigned(nccl_word(pci, "link_width")) != kUnknownWidth)
    step.lanes = nccl_number(pci, "link_width", limits::kDumpLanes).value_or(0);
  const std::string speed = nccl_word(pci, "link_speed");
  if (speed.empty() || speed.starts_with("unknown")) return step;
  step.gt_per_s = to_double(trim(std::string_view(speed).substr(0, speed.find("gt/s")))).value_or(0);
  if (std::isnan(step.gt_per_s) || step.gt_per_s <= 0 || step.gt_per_s > kFastest)
    refuse_attribute(pci, "link_speed", "like '16.0 GT/s PCIe'");
  return step;
}

std::size_t nccl_processors(const parser::XmlElement& cpu) {
  std::size_t count = 0;
  for (const char digit : nccl_word(cpu, "affinity")) {
    const auto bits = digit == ',' ? 0 : to_unsigned({&digit, 1}, 16);
    if (!bits) refuse_attribute(cpu, "affinity", "a hexadecimal mask");
    count += static_cast<std::size_t>(std::popcount(*bits));
  }
  return count;
}

template <class Info>
struct NcclDevice {
  Info info;
  const parser::XmlElement* element = nullptr;  // none for a bare <pci>
  std::optional<std::size_t> number = {};
  std::size_t machine = 0;
};

/// Machine by machine: by NCCL's numbers if all have one, and otherwise by address, as the drivers number them.
template <class Info>
void number_devices(std::vector<NcclDevice<Info>>& devices) {
  const bool numbered = std::ranges::all_of(devices, [](const auto& device) { return device.number.has_value(); });
  std::ranges::stable_sort(devices, {}, [numbered](const auto& device) {
    return std::tuple(device.machine, numbered ? device.number : std::nullopt, device.info.pci_address);
  });
}

class NcclTree {
 public:
  explicit NcclTree(const parser::XmlElement& system) {
    if (system.name != "system")
      throw InputError(system.attributes.where,
                       fmt::format("expected the <system> of an NCCL or RCCL topology, not <{}>", system.name));
    add_hosts(system);
    if (gpus_.empty()) throw InputError(system.attributes.where, "this topology has no GPU");
    number_devices(gpus_);
    number_devices(nics_);
    for (const auto& found : gpus_) topology_.gpus.push_back(found.info);
    for (const auto& found : nics_) topology_.nics.push_back(found.info);
    add_links(system);
    if (machines_.size() > 1) note_machines(system);
  }

  [[nodiscard]] const Topology& topology() const { return topology_; }

 private:
  struct Wires {
    LinkKind kind = LinkKind::pcie;
    std::size_t count = 0;
  };

  [[noreturn]] static void refuse_child(const parser::XmlElement& child, const parser::XmlElement& parent) {
    throw InputError(child.attributes.where, fmt::format("<{}> does not belong in <{}>", child.name, parent.name));
  }

  static void require_room(std::size_t count, const parser::XmlElement& element, const char* what) {
    if (count > limits::kDumpDevices)
      throw InputError(element.attributes.where,
                       fmt::format("a dump may have at most {} {}", limits::kDumpDevices, what));
  }

  /// Only for the first element of which it is true.
  void warn(const parser::XmlElement& element, const std::string& text) {
    if (warned_.insert(text).second)
      topology_.warnings.push_back(fmt::format("{}: {}", to_string(element.attributes.where), text));
  }

  /// Addresses repeat from one machine to the next.
  [[nodiscard]] std::string qualified(std::size_t machine, const std::string& name) const {
    return node_prefix(machines_.size() > 1 ? std::optional(machine) : std::nullopt) + name;
  }

  /// NCCL writes all machines of an NVLink domain into one file. Their GPUs are peers, as those of one machine are.
  void note_machines(const parser::XmlElement& system) {
    if (std::ranges::all_of(topology_.gpus, [](const GpuInfo& info) { return info.switch_links == 0; }))
      throw InputError(
          system.attributes.where,
          fmt::format("no NVSwitch joins these {} machines; give the dump of one, with 'nodes'", machines_.size()));
    std::vector<std::string> firsts;
    for (std::size_t i = 0; i < gpus_.size(); ++i) {
      if (i == 0 || gpus_[i].machine != gpus_[i - 1].machine) firsts.push_back(to_string(gpu(i)));
    }
    warn(system, fmt::format("these {} machines of an NVLink domain are taken as one, and their GPUs start at {}. "
                             "Copies to the host memory or a NIC of another machine are unsupported",
                             machines_.size(), fmt::join(firsts, ", ")));
  }

  void add_hosts(const parser::XmlElement& system) {
    std::map<std::pair<std::size_t, std::optional<std::size_t>>, const parser::XmlElement*>
        cpus;  // by machine and NUMA node
    for (const auto& cpu : system.children) {
      if (cpu.name != "cpu") refuse_child(cpu, system);
      const std::string hash = nccl_word(cpu, "host_hash");
      const std::size_t machine = hash.empty() ? 0 : machines_.try_emplace(hash, machines_.size()).first->second;
      if (!cpus.try_emplace({machine, nccl_number(cpu, "numaid")}, &cpu).second)
        throw InputError(cpu.attributes.where, "this 'numaid' is given twice for one machine");
      require_room(cpus.size(), cpu, "hosts");
    }
    for (const auto& [place, cpu] : cpus) {
      machine_ = place.first;
      // Devices whose NUMA node is unknown join those of node 0.
      if (place.second == 0U && cpus.contains({machine_, std::nullopt})) topology_.hosts.pop_back();
      topology_.hosts.push_back({place.second.value_or(0), nccl_processors(*cpu), {}, {}});
      topology_.hosts.back().tray = machine_;
      add_children(*cpu, {});
    }
  }

  void add_children(const parser::XmlElement& parent, const PciPath& path) {
    for (const auto& child : parent.children) {
      if (child.name == "pci") {
        add_pci(child, path);
      } else if (child.name == "nic") {
        add_nets(child, path);
      } else if (child.name == "gpu") {
        if (path.empty() || parent.children.size() != 1)
          throw InputError(child.attributes.where, "a <gpu> must be alone in its <pci>");
        add_gpu(child, path);
      } else {
        warn(child, fmt::format("<{}> is not read", child.name));
      }
    }
  }

  void add_pci(const parser::XmlElement& pci, PciPath path) {
    path.push_back(nccl_step(pci));
    path.back().address = qualified(machine_, path.back().address);
    // RCCL's dumps may list a switch again for each of its ports, and give a NIC its switch's address.
    const bool is_switch = std::ranges::count(pci.children, "pci", &parser::XmlElement::name) != 0;
    const std::string parent = path.size() > 1 ? path[path.size() - 2].address : std::to_string(topology_.hosts.size());
    if (is_switch ? switch_parents_.try_emplace(path.back().address, parent).first->second != parent
                  : !addresses_.insert(path.back().address).second)
      throw InputError(pci.attributes.where, fmt::format("the address {} is given twice", path.back().address));
    const std::string kind = nccl_word(pci, "class");
    if (!pci.children.empty()) {
      add_children(pci, path);
    } else if (kind.starts_with("0x03") || kind.starts_with("0x12")) {
      add_gpu(pci, path);
    } else if (kind.starts_with("0x02")) {
      add_nic(pci, path);
    } else if (kind.empty()) {
      warn(pci, "a <pci> with no class and nothing in it could be a GPU or a NIC, and is left out");
    }
  }

  void add_gpu(const parser::XmlElement& element, const PciPath& path) {
    auto& [info, described, number, machine] = gpus_.emplace_back();
    machine = machine_;
    require_room(gpus_.size(), element, "GPUs");
    info.pci_address = path.back().address;
    info.pci_path = path;
    info.nearest_host = topology_.hosts.size() - 1;
    if (element.name != "gpu") return;
    described = &element;
    number = nccl_number(element, "dev");
    const auto sm = nccl_number(element, "sm");
    const std::string target = nccl_word(element, "gcn");
    const std::string gcn = printable(target.substr(0, target.find(':')));
    if (gcn.empty()) {
      if (sm) info.arch = fmt::format("sm_{}", *sm);
      return;
    }
    // RCCL keeps its compute units in `sm`, and once wrote gfx90a as 910.
    info.compute_units = sm.value_or(0);
    info.arch = gcn.starts_with("gfx") ? gcn : "gfx" + (gcn == "910" ? "90a" : gcn);
  }

  void add_nets(const parser::XmlElement& nic, const PciPath& path) {
    if (nic.children.empty() && !path.empty()) add_nic(nic, path);
    for (const auto& net : nic.children) {
      if (net.name != "net") refuse_child(net, nic);
      // NCCL's plain sockets have neither.
      if (nccl_word(net, "guid") == "0x0" && nccl_word(net, "port") == "0" && nccl_word(net, "gdr") != "1") {
        topology_.left_out.push_back(printable(nccl_word(net, "name")) + ": it is no RDMA device");
      } else {
        add_nic(net, path);
      }
    }
  }

  void add_nic(const parser::XmlElement& element, const PciPath& path) {
    auto& [info, described, number, machine] = nics_.emplace_back();
    machine = machine_;
    require_room(nics_.size(), element, "NICs");
    if (!path.empty()) info.pci_address = path.back().address;
    info.pci_path = path;
    info.nearest_host = topology_.hosts.size() - 1;
    const Node* name = parser::MapReader(element.attributes, "").find("name");
    info.name = name != nullptr ? qualified(machine, printable(name->text)) : info.pci_address;
    described = &element;
    number = nccl_number(element, "dev");
    info.port = nccl_number(element, "port").value_or(0);
    constexpr std::size_t kMostMegabits = 10'000'000;
    const std::size_t megabits = nccl_number(element, "speed", kUnlimited).value_or(0);
    if (megabits > kMostMegabits) {
      warn(element, "this 'speed' cannot be in Mb/s, so the rate of such NICs is taken to be unknown");
    } else if (megabits != 0) {
      info.rate = fmt::format("{:g} Gb/sec", static_cast<double>(megabits) / 1000);
    }
  }

  /// One GPU's row of `wires_`. False if some of its links lead nobody knows where.
  bool read_wires(std::size_t from, const parser::XmlElement& described) {
    // A file that was written for NCCL to complete names no chip, and leaves it to find the links.
    bool known =
        !topology_.gpus[from].arch.empty() ||
        std::ranges::any_of(described.children, [](const parser::XmlElement& wire) { return wire.name != "c2c"; });
    if (!known && gpus_.size() > 1)
      warn(described, "this <gpu> has no 'sm' and no links, so what joins such GPUs to their peers is unknown");
    for (const auto& wire : described.children) {
      if (wire.name == "c2c") {
        topology_.gpus[from].links = {c2c_link(topology_.gpus[from].nearest_host.value_or(0))};
        continue;
      }
      if (wire.name != "nvlink" && wire.name != "xgmi") {
        warn(wire, fmt::format("<{}> is not read", wire.name));
        continue;
      }
      const std::size_t count = nccl_number(wire, "count", limits::kDumpLanes).value_or(0);
      if (count == 0) refuse_attribute(wire, "count", "at least 1");
      const auto target = std::ranges::find(topology_.gpus, qualified(gpus_[from].machine, nccl_word(wire, "target")),
                                            &GpuInfo::pci_address);
      const auto to = static_cast<std::size_t>(target - topology_.gpus.begin());
      if (wire.name == "nvlink" && nccl_word(wire, "tclass") == "0x068000") {
        topology_.gpus[from].switch_links += count;
      } else if (to == from) {
        warn(wire, "a link names its own GPU as its target, so what joins such GPUs to their peers is unknown");
        known = false;
      } else if (target == topology_.gpus.end()) {
        warn(wire, "links that lead to no GPU of this file are left out");
      } else {
        wires_[from][to] = {wire.name == "xgmi" ? LinkKind::xgmi : LinkKind::nvlink, wires_[from][to].count + count};
      }
    }
    return known;
  }

  /// The GPUs that xGMI reaches from one, over any number of hops.
  [[nodiscard]] std::set<std::size_t> hive_of(std::size_t first) const {
    std::set hive{first};
    for (std::vector open{first}; !open.empty();) {
      const auto& row = wires_[open.back()];
      open.pop_back();
      for (std::size_t to = 0; to < row.size(); ++to) {
        if (row[to].kind == LinkKind::xgmi && hive.insert(to).second) open.push_back(to);
      }
    }
    return hive;
  }

  void reconcile_ends(const parser::XmlElement& system) {
    for (std::size_t from = 0; from < wires_.size(); ++from) {
      for (std::size_t to = 0; to < from; ++to) {
        Wires& there = wires_[from][to];
        Wires& back = wires_[to][from];
        if (there.count != back.count)
          warn(system, "two GPUs count their links differently; the larger count is taken");
        there = back = there.count > back.count ? there : back;
      }
    }
  }

  void add_links(const parser::XmlElement& system) {
    const std::size_t count = gpus_.size();
    wires_.assign(count, std::vector<Wires>(count));
    std::vector<bool> known(count);
    for (std::size_t i = 0; i < count; ++i) {
      known[i] = gpus_[i].element != nullptr && read_wires(i, *gpus_[i].element);
      if (gpus_[i].element == nullptr && count > 1)
        warn(system, "this is a PCI tree without <gpu> elements, so what joins such GPUs to their peers is unknown");
    }
    reconcile_ends(system);
    for (std::size_t from = 0; from < count; ++from) {
      GpuInfo& info = topology_.gpus[from];
      const auto hive = hive_of(from);
      for (std::size_t to = 0; to < count; ++to) {
        if (to == from) continue;
        const Wires& wires = wires_[from][to];
        Link& link = info.links.emplace_back(Link{.to = gpu(to), .kind = wires.kind, .lanes = wires.count});
        link.whole_lines = hive.contains(to);
        if (wires.count != 0) continue;
        if (hive.contains(to)) {
          link.kind = LinkKind::xgmi;
          link.relayed = true;
        } else if (info.switch_links != 0 && topology_.gpus[to].switch_links != 0) {
          link.kind = LinkKind::nvlink;
        } else if (!known[from] || !known[to]) {
          link.kind = LinkKind::direct;
        } else {
          link.lanes = 1;
        }
      }
    }
  }

  Topology topology_;
  std::map<std::string, std::size_t> machines_;  // their numbers, by host_hash
  std::size_t machine_ = 0;                      // that is being read
  std::vector<NcclDevice<GpuInfo>> gpus_;
  std::vector<NcclDevice<NicInfo>> nics_;
  std::vector<std::vector<Wires>> wires_;
  std::set<std::string> addresses_;  // of devices
  std::map<std::string, std::string> switch_parents_;
  std::set<std::string> warned_;
};

}  // namespace

Topology read_nccl_xml(const parser::Source& source) { return NcclTree(parser::parse_xml(source)).topology(); }

}  // namespace xferlab::interop
