#pragma once

#include <cstdint>

#include "base/units.hpp"
#include "model/place.hpp"

namespace xferlab {

/// Dependent loads. Each line of a buffer starts with the address of another, and together they form one cycle, which
/// a chase enters at the first line.
struct Chase {
  static constexpr Bytes kLineBytes = 128;
  static constexpr Bytes kLinkBytes = sizeof(std::uint64_t);

  Device by;
  std::uint64_t lines = 0;
  std::uint64_t loads = 0;

  /// A processor would foresee a stride and fetch ahead. A GPU does not.
  [[nodiscard]] bool is_shuffled() const { return by.is_host(); }
  /// Where the chase is after so many loads.
  [[nodiscard]] std::uint64_t line_after(std::uint64_t count) const;
  /// What an engine must report: the sum of the lines that its loads lead to, the last included, modulo 2^32.
  [[nodiscard]] std::uint32_t checksum() const;
  /// Writes the links into a buffer that the host can reach.
  void lay_out(std::byte* buffer) const;
};

}  // namespace xferlab
