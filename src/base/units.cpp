#include "base/units.hpp"

#include <fmt/format.h>

#include <array>
#include <string_view>
#include <utility>

namespace xferlab {
namespace {

constexpr std::array<std::pair<Bytes, std::string_view>, 4> kUnits{
    {{kTiB, "TiB"}, {kGiB, "GiB"}, {kMiB, "MiB"}, {kKiB, "KiB"}}};

}  // namespace

std::string format_size(Bytes bytes, std::string_view gap) {
  for (const auto& [unit, name] : kUnits) {
    if (bytes >= unit && bytes % unit == 0) return fmt::format("{}{}{}", bytes / unit, gap, name);
  }
  return fmt::format("{}{}B", bytes, gap);
}

std::string format_rough_size(Bytes bytes) {
  for (const auto& [unit, name] : kUnits) {
    if (bytes >= unit) return fmt::format("{:.1f} {}", static_cast<double>(bytes) / static_cast<double>(unit), name);
  }
  return fmt::format("{} B", bytes);
}

std::string format_rough_time(Micros time) {
  const double us = time.count();
  if (us >= 999.5e6) return fmt::format("{:.0f} s", us / 1e6);
  if (us >= 999.5e3) return fmt::format("{:.3g} s", us / 1e6);
  return us >= 999.5 ? fmt::format("{:.3g} ms", us / 1e3) : fmt::format("{:.3g} us", us);
}

std::string format_duration(Micros duration) {
  const double us = duration.count();
  if (us >= 1e6) return fmt::format("{}s", us / 1e6);
  if (us >= 1e3) return fmt::format("{}ms", us / 1e3);
  return fmt::format("{}us", us);
}

}  // namespace xferlab
