#include "machine/fabric/fabric.hpp"

#include <fmt/format.h>
#include <algorithm>

#include "machine/fabric/chips.hpp"
#include "model/engine_rules.hpp"

namespace xferlab::machine {
namespace {

std::array<ComponentKind, 2> end_kinds(const Part& part) {
  switch (part.kind) {
    case PartKind::pcie:
      return part.pcie_ends;
    case PartKind::host_memory:
    case PartKind::socket_link:
      return {ComponentKind::host, ComponentKind::host};
    case PartKind::switch_port:
      return {ComponentKind::gpu, ComponentKind::gpu_switch};
    case PartKind::wire:
      return {ComponentKind::nic, ComponentKind::other};
    default:
      return {ComponentKind::gpu, ComponentKind::gpu};
  }
}

}  // namespace

const NodeFabric& Fabric::node(std::size_t number) const {
  if (!nodes_.at(number)) nodes_[number] = std::make_unique<NodeFabric>(topology_->members()[number], number);
  return *nodes_[number];
}

std::vector<Hop> Fabric::parts() const {
  std::vector<Hop> all;
  for (std::uint32_t number = 0; number < nodes_.size(); ++number) {
    for (Hop hop{number}; hop.part < node(number).parts().size(); ++hop.part) {
      if (!part(hop).is_pool()) all.push_back(hop);
    }
  }
  return all;
}

RouteHop Fabric::describe(Hop hop) const {
  const Part& own = part(hop);
  const std::string prefix = node_prefix(topology_->node_label(hop.node));
  const auto kinds = end_kinds(own);
  const Component a{prefix + own.a, kinds[0]};
  if (!own.is_link()) return {a, std::nullopt, own.b, own.kind != PartKind::engine};
  const Component b{own.kind == PartKind::wire ? own.b : prefix + own.b, kinds[1]};
  return hop.back ? RouteHop{b, a} : RouteHop{a, b};
}

std::string Fabric::name(Hop hop, bool both_ways) const {
  const RouteHop own = describe({hop.node, hop.part, hop.back && !both_ways});
  return own.to && both_ways ? own.from.name + " <-> " + own.to->name : to_string(own);
}

void Fabric::add_network_path(const Queue& queue, Device from, Device to) const {
  const FarEnd far = queue.far.value_or(FarEnd{});
  const std::size_t own = queue.engine_id.value_or(0);
  const auto [sender, receiver] = far.is_source ? std::pair(far.nic, own) : std::pair(own, far.nic);
  node_of(from).add_path_to_nic(from, sender, path_);
  if (from.node != to.node || sender != receiver)
    path_.hops.insert(path_.hops.end(), {node_of(from).wire(sender), node_of(to).wire(receiver).reversed()});
  const auto turn = std::ssize(path_.hops);
  node_of(to).add_path_to_nic(to, receiver, path_);
  std::reverse(path_.hops.begin() + turn, path_.hops.end());
  std::transform(path_.hops.begin() + turn, path_.hops.end(), path_.hops.begin() + turn, std::mem_fn(&Hop::reversed));
}

void Fabric::for_each_leg(const Program& program, const Queue& queue, const Command& command, Links links,
                          const Visit& visit) const {
  const auto leg = [&](Device from, Device to) {
    path_.clear();
    const bool has_disk = from.is_disk() || to.is_disk();
    if (!has_disk && queue.engine->runs_on == RunsOn::nics) {
      add_network_path(queue, from, to);
    } else if (!has_disk && from.node == to.node && !queue.far) {
      node_of(from).add_path(from, to, links, path_);
    } else {
      path_.is_rated = false;  // nothing is known of the way to a disk, or of the one that a library chooses
    }
    visit(from, to, path_);
  };
  const auto device_of = [&program](const Span& span) { return program.place_of(span).device; };
  if (command.op == Op::receive) return;
  if (queue.far) {
    leg(device_of(command.from.front()), device_of(command.to.front()));
    return;
  }
  for (const auto* side : {&command.from, &command.to}) {
    for (const Span& span : *side) {
      const Device end = device_of(span);
      if (end != queue.device && (side == &command.from || command.op == Op::swap)) leg(end, queue.device);
      if (end != queue.device && (side == &command.to || command.op == Op::swap)) leg(queue.device, end);
    }
  }
}

std::optional<Hop> Fabric::engine_of(const Program& program, const Queue& queue, const Command& command) const {
  if (queue.device.is_host() || queue.far || queue.channel_engines.size() > 1) return std::nullopt;
  if (queue.engine_id) return node_of(queue.device).engine(queue.device, queue.engine_id);
  if (command.from.empty() || command.to.empty()) return std::nullopt;
  const Device from = program.place_of(command.from.front()).device;
  const Device to = program.place_of(command.to.front()).device;
  const bool borrows = from.is_gpu() && to.is_gpu() && from != to &&
                       topology_->engines_of(queue.device).at(queue.engine).borrows_copy_engines;
  return borrows ? node_of(queue.device).engine(queue.device, std::nullopt) : std::nullopt;
}

bool Fabric::knows_wiring() const {
  const auto is_wired = [](const GpuInfo& info) {
    return chip_of(info).wiring != parser::Wiring::any || (info.switch_links != 0 && !chip_of(info).name.empty());
  };
  return std::ranges::any_of(topology_->members(),
                             [&](const Topology& node) { return std::ranges::count_if(node.gpus, is_wired) > 1; });
}

std::vector<Diagnosis> Fabric::absences() const {
  std::vector<Diagnosis> found;
  for (std::size_t number = 0; number < nodes_.size(); ++number) {
    const std::string prefix = node_prefix(topology_->node_label(number));
    for (const Part& link : node(number).parts()) {
      const std::string finding = (prefix.empty() ? "" : "on " + node_name(number) + ", ") + link.absence;
      if (link.absence.empty() || std::ranges::count(found, finding, &Diagnosis::finding) != 0) continue;
      const bool is_narrowed = link.working_share < 1;
      // The check of NVLinks says more of a GPU that has fewer than another, but nothing if all have lost alike.
      const auto is_fuller = [&link](const Part& other) {
        return other.kind == link.kind && other.working_share > link.working_share;
      };
      if (link.kind == PartKind::switch_port && !topology_->simulated &&
          std::ranges::any_of(node(number).parts(), is_fuller))
        continue;
      std::vector<std::string> devices = link.lacking;
      for (auto& device : devices) device.insert(0, prefix);
      found.push_back(
          {"missing-link", std::move(devices), finding,
           fmt::format("Its copies {}, in place of {:.3g} GB/s of their own",
                       is_narrowed ? "have fewer links" : "share PCIe or another GPU's links", link.gb_per_s[0]),
           "Look for errors in the driver's log; then reset the GPU, or have its board checked"});
    }
  }
  return found;
}

}  // namespace xferlab::machine
