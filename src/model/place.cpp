#include "model/place.hpp"

namespace xferlab {

bool kind_exists_on(MemoryKind memory, DeviceKind device) {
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

std::string to_string(Device device) { return (device.is_gpu() ? "gpu" : "host") + std::to_string(device.index); }

std::string to_string(const Place& place) {
  if (place.memory == MemoryKind::standard) return to_string(place.device);
  return to_string(place.device) + ":" + name_of(place.memory);
}

}  // namespace xferlab
