#pragma once

// The columns of results. CSV, JSON and its reader, tables, expectations, Prometheus, the library and the manual all
// follow from the table in columns.cpp.

#include <functional>
#include <span>

#include "model/results.hpp"

namespace xferlab {

/// The statistics of a case's samples.
struct Summary {
  std::size_t samples = 0;
  std::size_t processes = 0;
  double time_us = 0;
  double mean_us = 0;
  double min_us = 0;
  double p99_us = 0;
  bool has_tail = false;  // enough runs for p99_us to be more than the slowest of them
  double gb_per_s = 0;
  std::optional<double> algbw_gb_per_s;  // of a pattern
  std::optional<double> busbw_gb_per_s;
  std::optional<double> round_trip_us;   // of ping-pong
  std::optional<double> latency_ns;      // of one load of pattern latency
  std::optional<double> ms_per_request;  // of a KV cache
  std::optional<double> tokens_per_s;
  std::optional<double> margin;
  std::optional<double> of_bound;
  std::optional<double> of_bottleneck;
  bool beats_bound = false;  // by other routes than the bound counts, so that of_bound stops at 1
};

/// A row with a wider margin is marked as noisy.
inline constexpr double kNoisyMargin = 0.1;

/// A case with its statistics. Every format is written from these, so they all agree.
struct Row {
  const CaseResult* result = nullptr;
  std::optional<Summary> summary = {};  // unless it failed
  std::optional<double> speedup = {};
  bool simulated = false;
  std::string unsteady = {};  // slow to find, so it is filled in only when a row is written out

  [[nodiscard]] bool is_noisy() const { return summary && summary->margin > kNoisyMargin; }
};

/// Whether it is a collective that ran, and so is rated by `busbw_gb_per_s`.
bool has_bus_rate(const Row& row);

enum class ColumnType : std::uint8_t { text, flag, count, number };

constexpr auto keywords(ColumnType /*tag*/) {
  using enum ColumnType;
  return std::array{Keyword{text, "text"}, Keyword{flag, "flag"}, Keyword{count, "count"}, Keyword{number, "number"}};
}

/// How a column appears among the figures of a table for people. It is left out where no row has a value.
struct InTables {
  enum class Style : std::uint8_t { figure, hundredths, percent };

  int order = 0;                  // from the left; 0: it does not appear
  std::string_view heading = {};  // if not its name
  bool (*when)(std::span<const Row> rows, bool verbose) = nullptr;
  bool (*for_row)(const Row& row) = nullptr;
  Style style = Style::figure;
  bool is_spare = false;  // it follows from other figures, so a table that is too wide may do without it
};

/// How `expect` can put a floor or a ceiling on a column.
struct InExpectations {
  /// What it does when runs take longer, which lets the slow part of a case be judged too.
  enum class Slower : std::uint8_t { unknown, falls, rises };

  int order = 0;  // in which a case lists its expectations; 0: it cannot be judged
  Slower slower = Slower::unknown;
};

/// A column as a gauge of Prometheus, which wants seconds and bytes.
struct InPrometheus {
  std::string_view name = {};  // empty: it has no gauge
  std::string_view help = {};
  double (*to_base_unit)(double) = nullptr;
};

struct ResultColumn {
  std::string_view name;
  ColumnType type{};
  std::string_view meaning;
  std::function<Value(const Row&)> get;
  /// Puts a saved value of its type back. A column without this is worked out again from the rest of the record.
  std::function<void(const Value&, CaseResult&)> restore = {};
  bool identifies = false;  // it says what a case is, so plans and comparisons have it too
  InTables table = {};
  InExpectations expectations = {};
  InPrometheus gauge = {};

  [[nodiscard]] std::string heading() const { return std::string(table.heading.empty() ? name : table.heading); }

  ResultColumn identifying() && {
    identifies = true;
    return std::move(*this);
  }
  ResultColumn shown(InTables how) && {
    table = how;
    return std::move(*this);
  }
  ResultColumn judged(InExpectations how) && {
    expectations = how;
    return std::move(*this);
  }
  ResultColumn exported(InPrometheus how) && {
    gauge = how;
    return std::move(*this);
  }
};

/// In the order of CSV.
std::span<const ResultColumn> all_columns();
/// Null if there is none such.
const ResultColumn* find_column(std::string_view name);

/// A floor and a ceiling for each metric, with no limits.
std::vector<Expectation> all_expectations();

template <class T>
Value or_empty(const std::optional<T>& value) {
  return value ? Value(*value) : Value();
}

}  // namespace xferlab
