#include <cmath>
#include <random>

#include "analysis/pool.hpp"
#include "analysis/slow_runs.hpp"
#include "analysis/steps.hpp"
#include "support/testing.hpp"

namespace xferlab::testing {
namespace {

using Draw = std::normal_distribution<double>;

/// Three rounds of ten runs in each process, about a time of 100.
std::vector<Round> noisy_rounds(std::size_t processes, double drift, std::mt19937& random) {
  std::vector<Round> rounds;
  for (std::size_t process = 0; process < processes; ++process) {
    const double own = drift * Draw()(random);
    for (int round = 0; round < 3; ++round) {
      const double level = own + Draw(0, 0.01)(random);
      rounds.push_back({{}, process});
      for (int run = 0; run < 10; ++run) rounds.back().samples_us.push_back(100 * std::exp(Draw(level, 0.03)(random)));
    }
  }
  return rounds;
}

CaseResult pass_of(double time, std::size_t process = 0) {
  CaseResult pass;
  pass.info.id = "copy";
  pass.validated = true;
  pass.submit_us = time / 10;
  pass.rounds = {{{time}, process}};
  return pass;
}

}  // namespace

TEST_CASE("the margin covers the true median, over rounds and over processes") {
  std::mt19937 random(1);
  for (const auto& [processes, drift] : {std::pair(1U, 0.0), {3, 0.05}, {10, 0.05}}) {
    int covered = 0;
    for (int trial = 0; trial < 400; ++trial) {
      const auto rounds = noisy_rounds(processes, drift, random);
      covered += std::abs(100 / median_time(rounds) - 1) <= relative_margin(rounds) ? 1 : 0;
    }
    CHECK(covered >= 372);
    CHECK(covered < 400);
  }
}

TEST_CASE("a stray round moves neither the median nor its margin") {
  std::vector<Round> rounds(15, {{99, 100, 101}});
  rounds[4] = {{300, 300, 300}};
  CHECK(median_time(rounds) == 100);
  CHECK(relative_margin(rounds) < 0.01);
}

TEST_CASE("noise is no spell, and a slow part is") {
  std::mt19937 random(2);
  for (int trial = 0; trial < 200; ++trial) {
    std::vector<Round> rounds = noisy_rounds(10, 0, random);
    CHECK(slow_runs_notes(rounds).empty());
    std::vector<Round> late = rounds;
    for (auto& round : std::span(late).last(3)) {
      for (double& time : round.samples_us) time *= 1.2;
    }
    CHECK(has_slow_runs(late, SlowRuns::last_tenth));
    for (auto& round : rounds) round.samples_us[3] = round.samples_us[6] = 130;
    CHECK(has_slow_runs(rounds, SlowRuns::slowest_fifth));
    CHECK(slow_runs_time(rounds, SlowRuns::slowest_fifth) == 130);
  }
  // The runs that validation disturbs.
  CHECK(slow_runs_notes(std::vector<Round>(9, {{200, 200, 100, 100, 100, 100, 200}})).empty());
}

TEST_CASE("a pool keeps an even sample of a long soak, and every process") {
  Pool pool;
  for (int pass = 0; pass < 10'000; ++pass) CHECK(pool.add(pass_of(1 + pass)) == (pass == 0));
  pool.add(pass_of(5, 1));
  const CaseResult row = pool.rows().at(0);
  REQUIRE(row.rounds.size() == 41);
  for (std::size_t i = 0; i < 40; ++i) CHECK(row.rounds[i].samples_us.front() == static_cast<double>(1 + 256 * i));
  CHECK(row.rounds.back().process == 1);
  CHECK_CONTAINS(row.info.notes.at(0).text, "even sample");
}

TEST_CASE("a pool loses neither a failure nor a throttling of a pass that it drops") {
  Pool pool;
  const auto add = [&pool](const char* throttled, std::uint64_t mhz) {
    CaseResult pass = pass_of(1);
    pass.observations = {{"flushed", std::string(mhz == 1900 ? "no" : "yes")}, {"gpu_clock_mhz", mhz}};
    pass.throttling = Throttling{throttled};
    pool.add(pass);
  };
  for (int pass = 0; pass < 1000; ++pass) add(pass == 501 ? "heat" : "", pass == 333 ? 900 : 1900);
  CHECK(pool.rows().at(0).observations == std::vector<Field>{{"flushed", std::string("no")}, {"gpu_clock_mhz", 900UL}});
  CHECK(pool.rows().at(0).throttling == Throttling{"heat"});
  CaseResult broken;
  broken.info.id = "copy";
  broken.info.status = Status::invalid;
  pool.add(broken);
  add("no", 1900);
  CHECK(pool.rows().at(0).info.status == Status::invalid);
  CHECK_FALSE(pool.rows().at(0).validated);
}

TEST_CASE("a series is cut at its steps, and not at a lone spike") {
  std::mt19937 random(3);
  std::vector<double> values(40);
  for (std::size_t i = 0; i < values.size(); ++i) values[i] = Draw(i >= 12 && i < 25 ? 0.2 : 0, 0.01)(random);
  values[5] = 1;
  const auto stretches = find_stretches(values, 1e-4);
  CAPTURE(stretches);
  REQUIRE(stretches.size() == 3);
  CHECK(stretches[0] == Stretch{0, 1, 2, 3, 4, 6, 7, 8, 9, 10, 11});
  CHECK(stretches[2].front() == 25);
}

TEST_CASE("times are read as RFC 3339 gives them") {
  const auto noon = to_moment("2026-03-01T12:00:00.250Z");
  CHECK(noon.value_or(Moment()).time_since_epoch().count() == 1772366400250);
  CHECK(format_moment(noon.value_or(Moment())) == "2026-03-01T12:00:00.250Z");
  CHECK(to_moment("2026-03-01t13:30:00.25+01:30") == noon);
  for (const char* wrong : {"2026-03-01", "2026-03-01T12:00:00", "2026-03-01T12:00:00Zx", "yesterday"})
    CHECK_FALSE(to_moment(wrong));
}

}  // namespace xferlab::testing
