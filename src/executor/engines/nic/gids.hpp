#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string>

namespace xferlab::executor {

/// An entry of a port's table of addresses.
struct Gid {
  std::size_t index = 0;
  std::array<std::uint8_t, 16> bytes{};
  bool roce_v2 = false;
};

/// The first that is most likely to be routed: IPv4, then other IPv6, then link-local; RoCE v2 before v1 in each.
std::optional<Gid> best_gid(std::span<const Gid> table);

/// "1 (192.0.2.1, RoCE v2)"
std::string to_string(const Gid& gid);

}  // namespace xferlab::executor
