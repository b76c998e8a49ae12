#pragma once

#include <span>

#include "model/description.hpp"
#include "model/results.hpp"
#include "model/topology.hpp"
#include "parser/hardware.hpp"

namespace xferlab::measure {

/// A simulated machine that is fitted to a real one.
struct Calibration {
  const parser::Board* base = nullptr;
  std::size_t gpus = 0;
  std::size_t hosts = 0;
  std::size_t nics = 0;
  std::vector<std::string> removed_parts;
  std::vector<std::pair<Cost, double>> costs;  // those that the measurements bear on
  std::vector<double> errors;                  // of each case, relative
  std::vector<std::string> remarks;
};

/// Throws RunError if none of the cases ran on both.
Calibration calibrate(const Topology& real, const Description& probes, std::span<const CaseResult> measured);
/// JSON, or YAML with the remarks as comments.
std::string machine_file_text(const Calibration& calibration, bool json);

}  // namespace xferlab::measure
