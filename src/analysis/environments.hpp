#pragma once

#include <span>

#include "model/results.hpp"

namespace xferlab::analysis {

/// Results, and the file or the run that they are from.
struct NamedResults {
  std::string name;
  Results results;
};

struct EnvironmentDifference {
  std::string name;
  std::string a;
  std::string b;
};

/// In the machine, its devices, the drivers and xferlab.
std::vector<EnvironmentDifference> environment_differences(std::span<const NamedResults> a,
                                                           std::span<const NamedResults> b);

/// Says which machine, or which nodes, results are from: "host gpu-17", or "simulated mi300x".
std::string origin_of(const MachineRecord& machine);

/// The most drift of any of them. Nothing unless each one's is known.
std::optional<double> known_drift(std::span<const NamedResults> runs);

}  // namespace xferlab::analysis
