#pragma once

#include "model/program.hpp"
#include "model/topology.hpp"

namespace xferlab::planner {

/// Says which device lacks room for the buffers, if one does.
std::optional<std::string> memory_shortage(const Program& program, const Fit& fit, const Topology& topology);

}  // namespace xferlab::planner
