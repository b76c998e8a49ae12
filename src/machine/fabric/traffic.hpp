#pragma once

#include <vector>

#include "machine/fabric/fabric.hpp"
#include "model/case_info.hpp"

namespace xferlab::machine {

/// The work that one run of a program gives a part.
struct PartLoad {
  Hop hop;
  bool both_ways = false;  // the two directions together limit it
  Bytes bytes = 0;
  std::optional<double> busy_us;  // at its healthy rate, if that is known
};

struct Traffic {
  std::vector<PartLoad> loads;  // busiest first
  bool is_rated = true;         // nothing of unknown rate could be its limit
  std::string absence;          // of a link that it should have crossed
};

/// On the machine as it should be, whatever state it is in.
Traffic traffic_of(const Program& program, const Fabric& fabric, Links links = Links::intended);
Ceiling ceiling_of(const Program& program, const Fabric& fabric);

}  // namespace xferlab::machine
