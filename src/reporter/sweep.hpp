#pragma once

// Rows that do the same job in several ways, and which way is the fastest.

#include <span>

#include "model/columns.hpp"
#include "reporter/page.hpp"

namespace xferlab::reporter {

/// One way of doing a job. Ways that differ only in their options are related.
struct WayName {
  std::vector<std::string> family;   // "ring", "b2b"
  std::vector<std::string> options;  // "prelaunch"

  /// "ring b2b"
  [[nodiscard]] std::string family_text() const;
  /// "ring b2b + prelaunch"
  [[nodiscard]] std::string text() const;

  bool operator==(const WayName&) const = default;
};

/// A job, such as one size of a collective, in each of a sweep's ways.
struct SweepLine {
  std::vector<const Row*> cells;  // by way; null where there is no such case
  const Row* first = nullptr;
  std::string series;  // what tells it from the other lines of its size

  /// The first of the fastest; none if no way is ranked.
  [[nodiscard]] std::optional<std::size_t> winner() const;
  [[nodiscard]] std::optional<std::size_t> runner_up() const;
  /// The way that gains are over.
  [[nodiscard]] std::optional<std::size_t> baseline() const;
  /// Of a way that ran.
  [[nodiscard]] double time_us(std::size_t way) const;
  [[nodiscard]] bool ran(std::size_t way) const { return cells[way] != nullptr && cells[way]->summary; }
  /// Whether it ran, and its time may be held against another's.
  [[nodiscard]] bool is_ranked(std::size_t way) const { return ran(way) && cells[way]->result->info.is_modelled(); }
};

/// Rows as jobs down and ways across. Where no job has rivals, there is one way, which has no name.
struct Sweep {
  std::vector<WayName> ways;
  std::vector<SweepLine> lines;
  Grid labels;  // with a cell for each line

  [[nodiscard]] bool has_rivals() const { return ways.size() > 1; }
};

/// `labels` tell the rows apart. The result points into `rows`.
Sweep sweep_of(std::span<const Row> rows, const Grid& labels);

/// Whether two tests do one collective at the same sizes, so that their ways are rivals.
bool are_rival_tests(std::span<const Row> a, std::span<const Row> b);

/// Which way wins where, and by how much.
std::vector<std::string> sweep_answers(const Sweep& sweep);

}  // namespace xferlab::reporter
