#include "model/place.hpp"

#include <fmt/format.h>

namespace xferlab {

bool kind_exists_on(MemoryKind memory, DeviceKind device) {
  if (device == DeviceKind::disk) return memory == MemoryKind::standard;
  switch (memory) {
    case MemoryKind::standard:
    case MemoryKind::uncached:
      return true;
    case MemoryKind::fine:
    case MemoryKind::managed:
      return device == DeviceKind::gpu;
    default:
      return device == DeviceKind::host;
  }
}

std::string node_name(std::size_t node) { return fmt::format("node{}", node); }

std::string node_prefix(std::optional<std::size_t> node) { return node ? node_name(*node) + "/" : ""; }

std::string nic_name(std::size_t nic, std::optional<std::size_t> node) {
  return fmt::format("{}nic{}", node_prefix(node), nic);
}

std::string to_string(Device device) {
  return fmt::format("{}{}{}", node_prefix(device.node), name_of(device.kind), device.index);
}

std::string to_string(const Place& place) {
  const std::string name = place.nic ? nic_name(*place.nic, place.device.node) : to_string(place.device);
  if (place.backing == Backing::file) return name + ":" + kMappedWord;
  return place.memory == MemoryKind::standard ? name : name + ":" + name_of(place.memory);
}

std::string join_places(std::span<const Place> places) {
  std::string text;
  for (const Place& place : places) text += (text.empty() ? "" : "+") + to_string(place);
  return text.empty() ? "none" : text;
}

std::optional<std::string> as_range(std::span<const Place> places) {
  constexpr std::size_t kMostListed = 16;
  if (places.size() <= kMostListed) return std::nullopt;
  const Place& first = places.front();
  const Place& last = places.back();
  if (!first.device.node || !last.device.node) return std::nullopt;
  const auto number = [](const Place& place) { return place.nic.value_or(place.device.index); };
  if (number(last) < number(first)) return std::nullopt;
  const std::size_t width = number(last) - number(first) + 1;
  for (std::size_t i = 0; i < places.size(); ++i) {
    const Place& place = places[i];
    if (place.device.node != *first.device.node + i / width || number(place) != number(first) + i % width ||
        place.device.kind != first.device.kind || place.nic.has_value() != first.nic.has_value() ||
        place.memory != MemoryKind::standard)
      return std::nullopt;
  }
  Place local = first;
  local.device.node.reset();
  return fmt::format("node{}..{}/{}{}", *first.device.node, *last.device.node, to_string(local),
                     width > 1 ? fmt::format("..{}", number(last)) : "");
}

}  // namespace xferlab
