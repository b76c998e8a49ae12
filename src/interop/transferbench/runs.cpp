#include "interop/transferbench/runs.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "analysis/statistics.hpp"
#include "interop/transferbench/study.hpp"
#include "parser/documents/values.hpp"
#include "parser/keys.hpp"

namespace xferlab::interop::dropin::tb {
namespace {

/// A round's first and last runs are the validated ones.
constexpr std::size_t kValidatedRuns = 2;

void read_iterations(Variables& variables, Runs& runs) {
  const auto timed = transferbench::timed_iterations();
  if (!timed) {
    runs.iterations = variables.count("NUM_ITERATIONS", runs.iterations, 1, limits::kCount, "timed runs");
    return;
  }
  variables.take("NUM_ITERATIONS");
  const bool endless = timed->text == "0";
  constexpr std::size_t kMostSeconds = 365UL * 24 * 3600;
  const Node seconds = Node::scalar(timed->text.substr(1), timed->where);
  runs.time_each = std::chrono::seconds(endless ? kMostSeconds : parser::read_count(seconds, 1, kMostSeconds));
  variables.show({"NUM_ITERATIONS", timed->text, endless ? "runs until interrupted" : "seconds for each case"});
}

/// Each subiteration is planned as a transfer, and finding the tests' clocks plans them one by one.
void require_room_for_turns(const std::vector<Test>& tests, std::size_t subiterations) {
  std::size_t all = 0;
  for (const Test& test : tests) {
    std::size_t cases = 1;
    for (const Assignment& setting : test.body.settings) cases *= parser::values_of(setting).size();
    const std::size_t in_a_case = test.body.transfers.size() * subiterations;
    all += cases * in_a_case;
    if (in_a_case <= limits::kTransfers && all <= limits::kAllTransfers) continue;
    throw InputError(
        fmt::format("NUM_SUBITERATIONS={} makes more than the limit of {} transfers in a case, or {} in all",
                    subiterations, limits::kTransfers, limits::kAllTransfers));
  }
}

}  // namespace

Runs read_runs(Variables& variables, Runs runs) {
  read_iterations(variables, runs);
  runs.warmups = variables.count("NUM_WARMUPS", runs.warmups, 0, limits::kCount, "untimed runs before them");
  runs.subiterations = variables.count("NUM_SUBITERATIONS", 1, 1, limits::kTransfers, "repeats in each run");
  if (const auto asked = parser::variable("ALWAYS_VALIDATE"); asked && parser::read_number(*asked) < 0) {
    variables.decline("ALWAYS_VALIDATE", "below 0: xferlab always validates, outside the timed span");
    runs.validates_each = false;
  }
  runs.validates_each = variables.flag("ALWAYS_VALIDATE", runs.validates_each,
                                       "1 validates every timed run, and 0 the first and the last");
  return runs;
}

void set_runs(std::vector<Test>& tests, const Runs& runs, bool shows_each) {
  if (runs.subiterations > 1) require_room_for_turns(tests, runs.subiterations);
  const bool one_at_a_time = runs.validates_each && runs.iterations > kValidatedRuns;
  const std::size_t spare =
      shows_each && runs.iterations >= analysis::kShortestTrimmedRound ? analysis::kDisturbedRuns : 0;
  const Micros timeout = std::min<Micros>(parser::default_settings().timeout * static_cast<double>(runs.subiterations),
                                          std::chrono::hours(1));
  for (Test& test : tests) {
    set_key(test, parser::assign(&Measurement::rounds, one_at_a_time ? runs.iterations : 1));
    set_key(test, parser::assign(&Measurement::iterations, one_at_a_time ? 1 : runs.iterations + spare));
    set_key(test, parser::assign(&Measurement::warmup, runs.warmups));
    if (runs.subiterations == 1) continue;
    set_key(test, parser::assign(&Work::times, runs.subiterations));
    set_key(test, parser::assign(&Measurement::timeout, timeout));
  }
}

void divide_among_subiterations(CaseResult& result, std::size_t subiterations) {
  if (subiterations == 1) return;
  const auto divide = [subiterations](double& us) { us /= static_cast<double>(subiterations); };
  // The turns of a transfer are adjacent, and each has the time of the last.
  std::vector<TransferTime> once;
  for (std::size_t i = 0; i < result.transfers.size(); i += subiterations) {
    TransferTime& transfer = once.emplace_back(std::move(result.transfers[i]));
    divide(transfer.mean_us);
    std::ranges::for_each(transfer.samples_us, divide);
  }
  result.transfers = std::move(once);
  for (Round& round : result.rounds) std::ranges::for_each(round.samples_us, divide);
  result.info.moved_bytes /= subiterations;
  std::vector<Field> settings = result.info.settings.all();
  std::erase_if(settings,
                [column = parser::setting_column("times")](const Field& field) { return field.name == column; });
  result.info.settings = SharedFields(std::move(settings));
}

}  // namespace xferlab::interop::dropin::tb
