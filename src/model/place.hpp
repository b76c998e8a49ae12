#pragma once

#include <compare>
#include <string>

#include "model/keywords.hpp"

namespace xferlab {

enum class DeviceKind : std::uint8_t { host, gpu };

/// A NUMA node or a GPU.
struct Device {
  DeviceKind kind = DeviceKind::host;
  std::size_t index = 0;

  [[nodiscard]] bool is_gpu() const { return kind == DeviceKind::gpu; }
  auto operator<=>(const Device&) const = default;
};

constexpr Device gpu(std::size_t index) { return {DeviceKind::gpu, index}; }
constexpr Device host(std::size_t index) { return {DeviceKind::host, index}; }

enum class MemoryKind : std::uint8_t { standard, pinned, pageable, coherent, noncoherent, uncached, fine, managed };

constexpr auto keywords(MemoryKind /*tag*/) {
  using enum MemoryKind;
  return std::array{Keyword{standard, "default"},  Keyword{pinned, "pinned"},           Keyword{pageable, "pageable"},
                    Keyword{coherent, "coherent"}, Keyword{noncoherent, "noncoherent"}, Keyword{uncached, "uncached"},
                    Keyword{fine, "fine"},         Keyword{fine, "fine-grained"},       Keyword{managed, "managed"}};
}

/// Where a buffer lives.
struct Place {
  Device device;
  MemoryKind memory = MemoryKind::standard;

  auto operator<=>(const Place&) const = default;
};

bool kind_exists_on(MemoryKind memory, DeviceKind device);

std::string to_string(Device device);
std::string to_string(const Place& place);

}  // namespace xferlab
