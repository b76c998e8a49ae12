#pragma once

#include <optional>
#include <vector>

#include "machine/machine.hpp"
#include "measure/runner.hpp"

namespace xferlab::measure {

/// GB/s from each rank to each other, measured one pair at a time.
struct LinkRates {
  std::vector<std::vector<double>> gb_per_s;  // by sender

  [[nodiscard]] bool are_unequal() const;
};

/// Nothing unless the ranks are a few GPUs of their own on one machine, and every copy ran. Adds to `failures`.
std::optional<LinkRates> measure_links(const PlaceList& ranks, EngineKind engine, machine::Machine& machine,
                                       const StopFlag& stop, std::vector<CaseResult>& failures);

}  // namespace xferlab::measure
