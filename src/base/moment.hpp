#pragma once

#include <chrono>
#include <optional>
#include <string>

namespace xferlab {

using Moment = std::chrono::sys_time<std::chrono::milliseconds>;

Moment this_moment();
/// RFC 3339, in UTC: "2026-03-01T12:00:00.250Z".
std::string format_moment(Moment moment);
/// RFC 3339, with any offset from UTC.
std::optional<Moment> to_moment(std::string_view text);

}  // namespace xferlab
