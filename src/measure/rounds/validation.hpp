#pragma once

#include "machine/machine.hpp"
#include "measure/rounds/expectation.hpp"

namespace xferlab::measure {

/// Sets memory up for a run that will be checked.
void prepare_check(const Program& program, const Expectation& expectation, machine::TestBuffers& workspace);

/// Throws WrongData, saying which bytes and whose they are, unless the run did exactly what was expected.
void check_run(const Program& program, const Expectation& expectation, machine::TestBuffers& workspace);

}  // namespace xferlab::measure
