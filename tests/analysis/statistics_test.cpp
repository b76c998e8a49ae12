#include "analysis/statistics.hpp"

#include "support/testing.hpp"

namespace xferlab::testing {

TEST_CASE("statistics and rates match values worked out by hand") {
  CaseResult result;
  result.info = plan_one("pattern: ag, ranks: 4, size: 4000").info;
  result.rounds = {{{4, 1}}, {{10, 2}}};
  const Summary summary = summarise(result).value_or(Summary{});
  CHECK(summary.samples == 4);
  CHECK(summary.time_us == 3);
  CHECK(summary.min_us == 1);
  CHECK(summary.p99_us == Approx(9.82));
  CHECK(summary.gb_per_s == Approx(4.0));  // 12 chunks of 1000 bytes in 3 us
  CHECK(summary.algbw_gb_per_s.value_or(0) == Approx(4.0 / 3));
  CHECK(summary.busbw_gb_per_s.value_or(0) == Approx(1.0));

  result.info = plan_one("pattern: broadcast, ranks: 4, size: 3000").info;
  CHECK(summarise(result).value_or(Summary{}).busbw_gb_per_s.value_or(0) == Approx(1.0));
  result.info = plan_one("size: 3000, transfers: [{exchange: [host0, host0]}, {from: [host0, host0], to: host0}]").info;
  CHECK(summarise(result).value_or(Summary{}).gb_per_s == Approx(3.0));
  CHECK_FALSE(summarise(result).value_or(Summary{}).algbw_gb_per_s);
  result.info.status = Status::invalid;
  CHECK_FALSE(summarise(result));
}

TEST_CASE("the median of the others leaves out one value, even among equals") {
  CHECK(median_without(std::vector<double>{1, 9}, 1) == 9);
  CHECK(median_without(std::vector<double>{1, 9}, 9) == 1);
  CHECK(median_without(std::vector<double>{1, 4, 9}, 4) == 5);
  CHECK(median_without(std::vector<double>{2, 2, 8}, 2) == 5);
  CHECK(median_without(std::vector<double>{1, 2, 4, 9}, 2) == 4);
}

TEST_CASE("the mean and the tail leave out the runs that validation has disturbed") {
  CaseResult result;
  result.rounds = {{{90, 40, 2, 2, 2, 2, 2, 2, 9, 30}}};
  const Summary summary = summarise(result).value_or(Summary{});
  CHECK(summary.samples == 10);
  CHECK(summary.mean_us == 3);
  CHECK(summary.p99_us == Approx(8.58));
}

}  // namespace xferlab::testing
