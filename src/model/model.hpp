#pragma once

// The values that the stages hand on. A `Description` has tests with `Settings`; a `Schedule` says what is copied
// where; a `Program` has the queues that do it on a `Topology`; and `Results` have a record of each case, which
// the table of columns shows.

#include "model/columns.hpp"
#include "model/description.hpp"
#include "model/program.hpp"
#include "model/results.hpp"
#include "model/schedule.hpp"
#include "model/settings.hpp"
#include "model/topology.hpp"
