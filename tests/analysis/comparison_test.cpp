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

/// One file for each list of round times.
ComparisonSide side_of(const std::vector<std::vector<double>>& files) {
  ComparisonSide side;
  for (const auto& rounds : files) {
    CaseResult& result = side.runs.emplace_back().cases.emplace_back();
    result.info = plan_one("pattern: ring").info;
    for (const double time : rounds) result.rounds.push_back({std::vector(1000, time)});
  }
  return side;
}

ComparedRow compared(const std::vector<std::vector<double>>& a, const std::vector<std::vector<double>>& b) {
  return compare(side_of(a), side_of(b), kDefaultThreshold, false).rows.at(0);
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
  CHECK(compared({steady(100), steady(108)}, {steady(106), steady(114)}).verdict == Verdict::inconclusive);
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
