#include "model/topology.hpp"

#include <algorithm>

namespace xferlab {

const Link* GpuInfo::link_to(Device device) const {
  const auto found = std::ranges::find(links, device, &Link::to);
  return found == links.end() ? nullptr : &*found;
}

bool Topology::has(Device device) const { return device.index < (device.is_gpu() ? gpus.size() : hosts.size()); }

const EngineOffers& Topology::engines_of(Device device) const {
  return device.is_gpu() ? gpus.at(device.index).engines : hosts.at(device.index).engines;
}

bool Topology::offers(EngineKind engine) const {
  const auto offered = [engine](const auto& device) { return device.engines.contains(engine); };
  return std::ranges::any_of(gpus, offered) || std::ranges::any_of(hosts, offered);
}

std::string Topology::why_missing(EngineKind engine) const {
  const auto found = missing_engines.find(engine);
  return found == missing_engines.end() ? "this version of xferlab does not have it" : found->second;
}

std::optional<Bytes> Topology::available_bytes(Device device) const {
  return device.is_gpu() ? gpus.at(device.index).available_bytes : hosts.at(device.index).available_bytes;
}

}  // namespace xferlab
