#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/moment.hpp"

namespace xferlab::jobs {

/// When most of a fleet was checked, which shows a host that has stopped reporting.
class UsualDate {
 public:
  /// Of each host's newest results. There is at least one.
  explicit UsualDate(std::vector<Moment> dates);

  /// What is wrong with results of that date. Empty if nothing is.
  [[nodiscard]] std::string staleness(Moment date, Moment now) const;
  /// Nothing unless most of the fleet is old.
  [[nodiscard]] std::optional<std::string> remark(Moment now) const;

 private:
  Moment median_;
  Moment::duration leeway_{};
};

}  // namespace xferlab::jobs
