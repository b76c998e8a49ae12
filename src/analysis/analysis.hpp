#pragma once

// Verdicts, from results alone: `summarise` gives a case's figures, `check_expectations` judges its bounds, `compare`
// sets two runs side by side, and `outcome_of` gives the exit code. There are also trends and the ranking of a fleet.

#include "analysis/acceptance.hpp"
#include "analysis/comparison.hpp"
#include "analysis/fleet.hpp"
#include "analysis/outcome.hpp"
#include "analysis/statistics.hpp"
#include "analysis/trend.hpp"
