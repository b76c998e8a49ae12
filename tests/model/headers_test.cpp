// The header of each folder must compile, though the source includes only the parts that it needs.

#include "analysis/analysis.hpp"
#include "base/base.hpp"
#include "executor/executor.hpp"
#include "interop/interop.hpp"
#include "machine/machine.hpp"
#include "measure/measure.hpp"
#include "model/model.hpp"
#include "parser/parser.hpp"
#include "planner/planner.hpp"
#include "reporter/reporter.hpp"
