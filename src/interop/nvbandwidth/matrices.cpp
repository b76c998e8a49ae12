#include "interop/nvbandwidth/matrices.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "analysis/inference.hpp"
#include "analysis/statistics.hpp"

namespace xferlab::interop::dropin::nvb {
namespace {

/// The subject, and the other GPU of a pair.
using Ends = std::pair<std::string, std::string>;

std::map<Ends, const CaseResult*> rows_by_ends(const Testcase& testcase, const Setup& setup, const Results& results) {
  const std::vector<Test> tests = setup.tests(testcase);
  std::map<Ends, const CaseResult*> rows;
  for (const CaseResult& result : results.cases) {
    const CaseInfo& info = result.info;
    if (std::ranges::count(tests, info.test, &Test::name) == 0) continue;
    const Ends bound(to_string(info.column("each_g")), to_string(info.column("each_p")));
    rows.try_emplace(testcase.shape == Shape::peer_latency ? Ends(info.from, info.to) : bound, &result);
  }
  return rows;
}

std::vector<double> sample_rates(const CaseResult& result) {
  std::vector<double> rates;
  for (const Round& round : result.rounds) {
    for (const double us : round.samples_us)
      rates.push_back(analysis::gb_per_s(static_cast<double>(result.info.moved_bytes), us));
  }
  return rates;
}

std::optional<double> variation_of(const std::vector<double>& rates) {
  if (rates.size() < 3) return std::nullopt;
  return std::sqrt(analysis::variance_of(rates)) / analysis::mean_of(rates);
}

/// The first matrix is of the bytes that go to the row's GPU, and the second of those that leave it.
std::vector<Matrix> both_ways(const Testcase& testcase, const Matrix& own) {
  const std::string access = testcase.inward ? "Read" : "Write";
  std::vector<Matrix> parts;
  for (const std::string& part : {access + "1", access + "2", std::string("Total")})
    parts.push_back({own.key + "_" + lower_case(part), testcase.title(part), false, own.rows, own.variation});
  for (std::size_t row = 0; row < own.rows.size(); ++row) {
    for (std::size_t column = 0; column < own.rows.size(); ++column) {
      const auto& there = own.rows[row][column];
      const auto& back = own.rows[column][row];
      parts[testcase.inward ? 1 : 0].rows[row][column] = back;
      parts[2].rows[row][column] = there && back ? std::optional(*there + *back) : std::nullopt;
    }
  }
  return parts;
}

}  // namespace

std::vector<double> Matrix::values() const {
  std::vector<double> known;
  for (const auto& row : rows) {
    for (const auto& cell : row) {
      if (cell) known.push_back(*cell);
    }
  }
  return known;
}

Entry entry_of(const Testcase& testcase, const Setup& setup, const Results& results, bool mean) {
  const auto measured = rows_by_ends(testcase, setup, results);
  const auto failed = [&testcase](std::string reason) {
    return Entry{testcase.name, Entry::State::failed, std::move(reason)};
  };
  Matrix matrix{testcase.name, testcase.title(), testcase.is_latency(), {}};
  matrix.rows.assign(testcase.is_square() ? setup.gpus() : 1, std::vector<std::optional<double>>(setup.gpus()));
  for (std::size_t row = 0; row < matrix.rows.size(); ++row) {
    for (std::size_t column = 0; column < setup.gpus(); ++column) {
      const bool square = testcase.is_square();
      const auto peers = setup.peers(testcase, square ? row : column);
      if (square ? !peers.contains(column) : testcase.needs_peers() && peers.empty()) continue;
      const Ends ends = square ? Ends(to_string(gpu(row)), to_string(gpu(column))) : Ends(to_string(gpu(column)), "");
      const auto found = measured.find(ends);
      if (found == measured.end()) return failed(fmt::format("the run ended before {} was measured", ends.first));
      const CaseResult& result = *found->second;
      const auto summary = analysis::summarise(result);
      if (!summary)
        return failed(fmt::format("{} is {}: {}", result.info.id, name_of(result.info.status), result.info.reason));
      const std::vector<double> rates = sample_rates(result);
      const double rate = (mean ? analysis::mean_of(rates) : summary->gb_per_s) / (testcase.splits_buffer() ? 2 : 1);
      matrix.rows[row][column] = summary->latency_ns.value_or(rate);
      matrix.variation = std::max(matrix.variation, variation_of(rates));
    }
  }
  const bool has_parts = testcase.shape == Shape::pair && testcase.two_way;
  return {testcase.name, Entry::State::passed, {}, has_parts ? both_ways(testcase, matrix) : std::vector{matrix}};
}

}  // namespace xferlab::interop::dropin::nvb
