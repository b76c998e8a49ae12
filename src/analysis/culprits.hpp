#pragma once

#include <span>
#include <string>
#include <vector>

#include "model/results.hpp"

namespace xferlab::analysis {

struct JudgedCase {
  const CaseInfo* info = nullptr;
  std::string misses;  // empty if it met its expectation
  bool about_link = true;
  bool is_known = true;  // false if it was excused from every bound
  double share = 1;      // of its peers' rate or of its bound, whichever is less
};

/// The link that a case measures, if it measures one and no more.
std::optional<Way> link_of(const CaseInfo& info);
/// "gpu2 -> gpu5"

/// Names as few parts as explain the misses, wrong data first, and then the cases that no part explains.
std::vector<Finding> find_culprits(std::span<const JudgedCase> cases, const MachineRecord& machine);

}  // namespace xferlab::analysis
