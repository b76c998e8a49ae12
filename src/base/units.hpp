#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <string_view>

namespace xferlab {

using Bytes = std::uint64_t;
using Micros = std::chrono::duration<double, std::micro>;

inline constexpr Bytes kKiB = Bytes{1} << 10U;
inline constexpr Bytes kMiB = Bytes{1} << 20U;
inline constexpr Bytes kGiB = Bytes{1} << 30U;
inline constexpr Bytes kTiB = Bytes{1} << 40U;

constexpr std::uint64_t divide_up(std::uint64_t value, std::uint64_t unit) { return (value + unit - 1) / unit; }
constexpr std::uint64_t round_up(std::uint64_t value, std::uint64_t unit) { return divide_up(value, unit) * unit; }

/// Exact, and readable by the parser: "64KiB", "1000B". `gap` goes before the unit.
std::string format_size(Bytes bytes, std::string_view gap = {});
/// Rounded, for messages: "1.5 GiB".
std::string format_rough_size(Bytes bytes);
/// Readable by the parser: "500ms", "10s".
std::string format_duration(Micros duration);
/// To three digits: "55.5 ms".
std::string format_rough_time(Micros time);

}  // namespace xferlab
