#include "measure/interleaving.hpp"

#include <algorithm>
#include <bit>

#include "analysis/acceptance.hpp"
#include "analysis/pairing.hpp"
#include "measure/case_run.hpp"

namespace xferlab::measure {
namespace {

constexpr std::size_t kFirstRounds = 8;
constexpr int kDoublings = 2;

struct RunningSide {
  RunningSide(const LiveSide& own, const StopFlag& stop) : side(&own) {
    for (const auto& planned : own.cases) {
      runs.emplace_back(*own.machine, planned, stop);
      infos.push_back(&planned.info);
    }
  }

  [[nodiscard]] analysis::ComparisonSide so_far() const {
    analysis::ComparisonSide result{side->label, {{side->label, side->header}}};
    for (const auto& run : runs) result.runs.front().results.cases.push_back(run.result());
    return result;
  }

  void show_pass() const {
    if (!side->on_pass) return;
    side->on_pass([this] {
      std::vector<CaseResult> begun;
      for (const auto& run : runs) {
        if (run.rounds() > 0 || !run.ok()) begun.push_back(run.result());
      }
      return begun;
    });
  }

  const LiveSide* side;
  std::vector<CaseRun> runs;
  std::vector<const CaseInfo*> infos;
};

struct Duel {
  CaseRun* a = nullptr;
  CaseRun* b = nullptr;
  std::size_t goal = 0;  // rounds

  [[nodiscard]] std::size_t rounds_left() const { return a->ok() && b->ok() ? goal - std::min(goal, a->rounds()) : 0; }

  /// The Thue-Morse order, which balances a linear drift as well as the position.
  void add_round() const {
    const bool a_first = std::popcount(a->rounds()) % 2 == 0;
    (a_first ? a : b)->add_round();
    (a_first ? b : a)->add_round();
  }
};

std::size_t rounds_left(const std::vector<Duel>& duels) {
  std::size_t total = 0;
  for (const auto& duel : duels) total += duel.rounds_left();
  return total;
}

void run_pass(const std::vector<Duel>& duels, const std::function<bool()>& stopped, const ProgressObserver& observer,
              Progress& progress) {
  for (const auto& duel : duels) {
    for (int turn = 0; turn < 2 && !stopped() && duel.rounds_left() > 0; ++turn, ++progress.done) {
      progress.label = duel.a->planned().info.id;
      if (observer) observer(progress);
      duel.add_round();
    }
  }
}

}  // namespace

analysis::Comparison compare_live(const LiveSide& a, const LiveSide& b, const InterleavingOptions& options,
                                  const StopFlag& stop, const ProgressObserver& observer) {
  RunningSide left(a, stop);
  RunningSide right(b, stop);
  std::vector<Duel> duels;
  std::vector<std::size_t> row_of;  // compare() pairs the same cases in the same order
  const std::vector<analysis::Pair> pairs = analysis::pair_cases(left.infos, right.infos);
  for (std::size_t row = 0; row < pairs.size(); ++row) {
    const auto [i, j] = pairs[row];
    if (!i || !j) continue;
    const std::size_t described = std::max({kFirstRounds, a.cases[*i].settings.rounds, b.cases[*j].settings.rounds});
    duels.push_back({&left.runs[*i], &right.runs[*j], round_up(options.rounds.value_or(described), 2)});
    row_of.push_back(row);
  }
  const auto stopped = [&] { return stop || executor::job_has_failed(*a.machine); };
  for (int doubling = 0;; ++doubling) {
    for (Progress progress{0, rounds_left(duels), {}}; !stopped() && rounds_left(duels) > 0;) {
      run_pass(duels, stopped, observer, progress);
      left.show_pass();
      right.show_pass();
    }
    analysis::Comparison comparison = analysis::compare(left.so_far(), right.so_far(), options.threshold, true);
    comparison.interrupted = stop;
    if (stopped() || options.rounds || doubling == kDoublings) {
      Results after = std::move(right.so_far().runs.front().results);
      analysis::check_expectations(after);
      analysis::add_missed_bounds(b.label, after, comparison);
      return comparison;
    }
    for (std::size_t i = 0; i < duels.size(); ++i) {
      if (comparison.rows[row_of[i]].verdict == Verdict::inconclusive) duels[i].goal *= 2;
    }
  }
}

}  // namespace xferlab::measure
