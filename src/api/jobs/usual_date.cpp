#include "api/jobs/usual_date.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace xferlab::jobs {
namespace {

auto whole_days(Moment::duration time) { return std::chrono::floor<std::chrono::days>(time).count(); }

}  // namespace

UsualDate::UsualDate(std::vector<Moment> dates) {
  constexpr int kDeviations = 10;
  constexpr Moment::duration kLeastLeeway = std::chrono::days(7);
  constexpr Moment::duration kMostLeeway = std::chrono::days(30);
  std::ranges::sort(dates);
  median_ = dates.at(dates.size() / 2);
  std::vector<Moment::duration> distances;
  distances.reserve(dates.size());
  for (const Moment date : dates) distances.push_back(std::chrono::abs(date - median_));
  std::ranges::sort(distances);
  // Nodes that are checked between jobs, or rack by rack, differ more than those that are checked each night.
  leeway_ = std::clamp(kDeviations * distances[(distances.size() - 1) / 2], kLeastLeeway, kMostLeeway);
}

std::string UsualDate::staleness(Moment date, Moment now) const {
  if (date < median_ - leeway_)
    return fmt::format("stale: its results are {} days older than most hosts'", whole_days(median_ - date));
  // Until its date has passed, such a file would hide every later run of its host.
  if (date > std::max(median_, now) + leeway_)
    return fmt::format("its results are dated {}, in the future, so a clock is wrong", format_moment(date));
  return {};
}

std::optional<std::string> UsualDate::remark(Moment now) const {
  if (now - median_ <= leeway_) return std::nullopt;
  return fmt::format("Most hosts' results are {} days old or more; --max-age would fail them.",
                     whole_days(now - median_));
}

}  // namespace xferlab::jobs
