#pragma once

#include "engine/machine.hpp"
#include "planner/expectation.hpp"

namespace xferlab {

/// Sets memory up for a run that will be checked.
void prepare_check(const Plan& plan, const Expectation& expectation, Workspace& workspace);

/// Throws WrongData, saying which bytes and whose they are, unless the run did exactly what was expected.
void check_run(const Plan& plan, const Expectation& expectation, Workspace& workspace);

}  // namespace xferlab
