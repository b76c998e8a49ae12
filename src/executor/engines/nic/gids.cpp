#include "executor/engines/nic/gids.hpp"

#include <arpa/inet.h>
#include <fmt/format.h>

#include <algorithm>

namespace xferlab::executor {
namespace {

enum class Reach : std::uint8_t { ipv4, ipv6, link_local, unset };

Reach reach_of(const Gid& gid) {
  constexpr std::array<std::uint8_t, 12> kMapped{0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xFF, 0xFF};
  const auto& bytes = gid.bytes;
  if (std::ranges::count(bytes, 0) == std::ssize(bytes)) return Reach::unset;
  if (std::ranges::equal(kMapped, std::span(bytes).first(kMapped.size())))
    return bytes[12] == 169 && bytes[13] == 254 ? Reach::link_local : Reach::ipv4;
  return bytes[0] == 0xFE && (bytes[1] & 0xC0U) == 0x80 ? Reach::link_local : Reach::ipv6;
}

}  // namespace

std::optional<Gid> best_gid(std::span<const Gid> table) {
  const auto best =
      std::ranges::min_element(table, {}, [](const Gid& gid) { return std::pair(reach_of(gid), !gid.roce_v2); });
  return best == table.end() || reach_of(*best) == Reach::unset ? std::nullopt : std::optional(*best);
}

std::string to_string(const Gid& gid) {
  std::array<char, INET6_ADDRSTRLEN> text{};
  inet_ntop(AF_INET6, gid.bytes.data(), text.data(), text.size());
  std::string_view address = text.data();
  if (address.starts_with("::ffff:")) address.remove_prefix(address.rfind(':') + 1);
  return fmt::format("{} ({}, RoCE {})", gid.index, address, gid.roce_v2 ? "v2" : "v1");
}

}  // namespace xferlab::executor
