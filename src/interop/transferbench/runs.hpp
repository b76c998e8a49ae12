#pragma once

// TransferBench's iterations and subiterations, as xferlab's rounds, runs and turns.

#include "interop/transferbench/variables.hpp"
#include "model/results.hpp"

namespace xferlab::interop::dropin::tb {

struct Runs {
  std::size_t iterations = 10;
  std::size_t warmups = 3;
  std::size_t subiterations = 1;
  bool validates_each = false;
  std::optional<Micros> time_each = {};  // for which a case is repeated
};

/// `runs` has the values of the variables that are not set.
Runs read_runs(Variables& variables, Runs runs = {});

/// With `shows_each`, a round has room for the runs that its figures leave out, so that those shown are as many as were
/// asked for. Throws InputError if the subiterations are too many to plan.
void set_runs(std::vector<Test>& tests, const Runs& runs, bool shows_each);

/// As if each run had done its transfers once, in its time over the number of subiterations.
void divide_among_subiterations(CaseResult& result, std::size_t subiterations);

}  // namespace xferlab::interop::dropin::tb
