#include "analysis/comparison.hpp"

#include <cmath>

#include "analysis/inference.hpp"
#include "analysis/pairing.hpp"
#include "support/testing.hpp"

namespace xferlab::testing {
namespace {

/// Each row of `a` as the index of its partner, or '-'; then a '+' for each row that only `b` has.
std::string partners(const std::string& a, const std::string& b) {
  const std::array<PlannedRun, 2> runs{plan_test(a), plan_test(b)};
  std::array<std::vector<const CaseInfo*>, 2> infos;
  for (std::size_t side = 0; side < 2; ++side) {
    for (const auto& planned : runs.at(side).cases) infos.at(side).push_back(&planned.info);
  }
  std::string text;
  for (const auto& [i, j] : pair_cases(infos[0], infos[1])) {
    const std::string partner = j ? std::to_string(*j) : "-";
    text += i ? partner : "+";
  }
  return text;
}

using Times = std::vector<std::vector<double>>;  // of each round of each process

ComparisonSide side_of(const Times& processes, std::optional<double> drift) {
  ComparisonSide side;
  Results& results = side.runs.emplace_back().results;
  results.machine.drift = drift;
  CaseResult& result = results.cases.emplace_back();
  result.info = plan_one("pattern: ring").info;
  for (std::size_t process = 0; process < processes.size(); ++process) {
    for (const double time : processes[process]) result.rounds.push_back({std::vector(1000, time), process});
  }
  return side;
}

ComparedRow compared(const Times& a, const Times& b, std::optional<double> drift = 0) {
  return compare(side_of(a, drift), side_of(b, drift), kDefaultThreshold, false).rows.at(0);
}

/// Ten processes, half of them `spread` above `time` and half below.
Times ten_around(double time, double spread) {
  Times times;
  for (int i = 0; i < 10; ++i) times.emplace_back(3, time + (i % 2 == 0 ? spread : -spread));
  return times;
}

}  // namespace

TEST_CASE("Student's quantiles match the tables") {
  CHECK(student_quantile(0.025, 1) == Approx(12.7062).epsilon(1e-5));
  CHECK(student_quantile(0.005, 4) == Approx(4.6041).epsilon(1e-4));
  CHECK(student_quantile(0.0005, 18) == Approx(3.9216).epsilon(1e-4));
  CHECK(student_quantile(0.25, 30) == Approx(0.6828).epsilon(1e-4));
  CHECK(student_quantile(0.025, 1e5) == Approx(1.96).epsilon(1e-4));
}

TEST_CASE("differences match values worked out by hand") {
  const std::vector<double> a{1, 2, 3};
  const std::vector<double> b{2, 4, 6};
  const Difference welch = independent_difference(a, b);
  CHECK(welch.mean == 2);
  CHECK(welch.variance * welch.scale == Approx(5.0 / 3));
  CHECK(welch.degrees_of_freedom == Approx(50.0 / 17));
  CHECK(paired_difference(a, b).half_width(0.05) == Approx(4.3027 / std::sqrt(3)).epsilon(1e-4));
}

TEST_CASE("rows borrow from one another only as far as their variances agree, and none is lowered") {
  std::vector<Difference> alike(20, {0, 1, 1, 4});
  alike[0].variance = 0.1;
  alike[1].variance = 3;
  share_variances(alike);
  CHECK(alike[0].variance > 0.5);
  CHECK(alike[1].variance == 3);
  CHECK(alike[2].degrees_of_freedom > 10);
  std::vector<Difference> unlike;
  unlike.reserve(20);
  for (int i = 0; i < 20; ++i) unlike.push_back({0, std::pow(3, -i), 1, 4});
  share_variances(unlike);
  CHECK(unlike[0].degrees_of_freedom < 5);
}

TEST_CASE("a verdict needs a change that is both real and large enough") {
  CHECK(compared({{100, 100.1, 99.9}}, {{110, 110.1, 109.9}}).verdict == Verdict::worse);
  CHECK(compared({{100, 100.1, 99.9}}, {{90, 90.1, 89.9}}).verdict == Verdict::better);
  CHECK(compared({{100, 100.1, 99.9}}, {{102, 102.1, 101.9}}).verdict == Verdict::same);
  const ComparedRow noisy = compared({{100, 105, 95}}, {{110, 105, 115}});
  CHECK(noisy.verdict == Verdict::inconclusive);
  CHECK_CONTAINS(noisy.reason, "rounds a side would settle it");
}

TEST_CASE("many samples of one round, or rounds of one process, are not mistaken for evidence") {
  const ComparedRow one_round = compared({{100}}, {{150}});
  CHECK(one_round.verdict == Verdict::inconclusive);
  CHECK(one_round.ratio.value_or(0) == Approx(1.5));
  const auto steady = [](double time) { return std::vector(50, time); };
  CHECK(compared({steady(100), steady(108)}, {steady(106), steady(114)}, std::nullopt).verdict ==
        Verdict::inconclusive);
}

TEST_CASE("one process of a real machine gives no verdict that drift could explain") {
  const auto against = [](const Times& before, double time) {
    return compared(before, {{time, time + 0.1, time - 0.1}}, std::nullopt);
  };
  for (const Times& before : {Times{{100, 100.1, 99.9}}, ten_around(100, 0.1)}) {
    for (const double time : {88, 100, 112}) {
      CHECK(against(before, time).verdict == Verdict::inconclusive);
      CHECK_CONTAINS(against(before, time).reason, "--processes 10");
    }
    CHECK(against(before, 125).verdict == Verdict::worse);
    CHECK(against(before, 80).verdict == Verdict::better);
  }
  CHECK(compared({{100}}, {{200}}, std::nullopt).verdict == Verdict::worse);
  CHECK(compared({{100, 100.1, 99.9}}, {{110, 110.1, 109.9}}, 0.03).verdict == Verdict::inconclusive);
}

TEST_CASE("a copy by the host's threads may drift further") {
  const auto verdict = [](const std::string& test, double time) {
    std::array sides{side_of({{100, 100.1, 99.9}}, std::nullopt),
                     side_of({{time, time + 0.1, time - 0.1}}, std::nullopt)};
    for (auto& side : sides) side.runs[0].results.cases[0].info = plan_one(test).info;
    return compare(sides[0], sides[1], kDefaultThreshold, false).rows.at(0).verdict;
  };
  CHECK(verdict("transfers: [{from: host0, to: gpu0}]", 125) == Verdict::worse);
  for (const char* ends :
       {"from: 'host0:pageable', to: gpu0", "from: gpu0, to: 'host0:pageable'", "from: host0, to: host0"}) {
    CAPTURE(ends);
    CHECK(verdict(fmt::format("transfers: [{{{}}}]", ends), 125) == Verdict::inconclusive);
    CHECK(verdict(fmt::format("transfers: [{{{}}}]", ends), 140) == Verdict::worse);
  }
}

TEST_CASE("a second process a side does not hide what one would show") {
  CHECK(compared({{100, 100}, {103, 103}}, {{150, 150}, {146, 146}}, std::nullopt).verdict == Verdict::worse);
}

TEST_CASE("'same' is a test of equivalence, and 'worse' needs the whole of that interval beyond the threshold") {
  // The standard error is 2 / 3 x sqrt(2) = 0.943%, and t is 1.734 for 18 degrees of freedom.
  const ComparedRow row = compared(ten_around(100, 2), ten_around(101, 2.02), std::nullopt);
  CHECK(row.verdict == Verdict::same);
  CHECK(row.own_interval.value_or(Interval{}).high == Approx(1.01 * std::exp(0.01635)).epsilon(1e-4));
  CHECK(row.interval.value_or(Interval{}).high > 1.03);
  CHECK(row.before_count == 10);
  CHECK(compared(ten_around(100, 2), ten_around(102, 2), std::nullopt).verdict == Verdict::inconclusive);
  CHECK(compared(ten_around(100, 2), ten_around(104, 2), std::nullopt).verdict == Verdict::inconclusive);
  CHECK(compared(ten_around(100, 2), ten_around(105, 2), std::nullopt).verdict == Verdict::worse);
}

TEST_CASE("rows pair by what they measure") {
  const std::string ring = "pattern: ring, engine: kernel, ";
  CHECK(partners(ring + "size: [1K, 2K, 4K]", ring + "size: [8K, 2K, 1K], iterations: 3") == "21-+");
  CHECK(partners(ring + "name: old, prelaunch: [no, yes]", ring + "name: new, prelaunch: [yes, no]") == "10");
  CHECK(partners(ring + "prelaunch: [no, yes], executor: parallel", ring + "prelaunch: [yes, no], executor: b2b") ==
        "10");
  CHECK(partners(ring + "executor: [parallel, b2b]", ring + "executor: b2b") == "-0");
  CHECK(partners(ring + "workers: [1, 2]", ring + "workers: [1, 3]") == "0-+");
  CHECK(partners(ring + "ranks: 3", ring + "ranks: 4") == "-+");
  CHECK(partners("transfers: [{from: gpu0, to: gpu1}]", "transfers: [{from: gpu1, to: gpu0}]") == "-+");
  CHECK(partners("pattern: ag", "pattern: aa") == "-+");
}

}  // namespace xferlab::testing
