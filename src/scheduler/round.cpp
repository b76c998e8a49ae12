#include "scheduler/round.hpp"

#include <fmt/format.h>

#include "scheduler/validation.hpp"

namespace xferlab {

RoundOutcome run_round(Machine& machine, const Plan& plan, const Settings& settings, std::uint64_t salt,
                       const StopFlag& stop, bool traced) {
  const std::uint64_t first_salt = scramble(salt);
  Expectation expectation = expect(plan, first_salt);
  Session session(machine, plan, settings.timeout, stop);
  if (settings.warmup > 0) session.pause().fill(expectation.before);
  for (std::size_t run = 0; run < settings.warmup; ++run) session.run();

  RoundOutcome outcome;
  outcome.runs.reserve(settings.iterations);
  for (std::size_t run = 1; run <= settings.iterations; ++run) {
    const bool checked = run == 1 || run == settings.iterations;
    if (checked) {
      expectation = expect(plan, first_salt + run);
      prepare_check(plan, expectation, session.pause());
    }
    outcome.runs.push_back(session.run(settings.per_transfer));
    try {
      if (checked) check_run(plan, expectation, session.pause());
    } catch (const WrongData& error) {
      throw WrongData(fmt::format("{}, in timed run {} of {}", error.what(), run, settings.iterations));
    }
  }
  if (traced) {
    session.run();  // the check has just put the engines to sleep and churned the caches
    outcome.trace = session.trace_run();
  }
  outcome.pages = session.pause().pages();
  outcome.mechanism = session.mechanism();
  session.close();
  return outcome;
}

}  // namespace xferlab
