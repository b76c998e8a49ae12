#pragma once

// One table of nccl-tests, from a log or a report, and what ran to make it.

#include <optional>

#include "interop/nccl_tests/programs.hpp"

namespace xferlab::interop::nccl_tests {

/// A number as it was printed.
struct Figure {
  double value = 0;
  double rounding = 0;  // half of its last digit

  static std::optional<Figure> read(std::string_view word);
};

struct Timing {
  Figure time_us;
  Figure algbw;
  Figure busbw;
};

struct LogRow {
  SourceLocation where;
  Bytes size = 0;
  std::optional<std::uint64_t> count;  // rccl-tests' reports have none
  std::string type;
  std::string redop;  // empty if it does not reduce
  std::optional<std::uint64_t> root;
  Timing timing;
  std::optional<Timing> second;  // in place
  bool in_place = false;         // the log has no other time
  bool wrong = false;
  std::optional<bool> checked_in_place;  // if the row has both times, and the first was checked
};

struct LogRank {
  std::size_t number = 0;
  std::uint64_t group = 0;
  std::string host;
  std::string model;
};

/// NCCL_TESTS_SPLIT makes several groups, which all run the collective at once.
struct Placement {
  std::size_t ranks = 0;  // of one group
  std::size_t groups = 1;
  std::optional<std::size_t> nodes = {};  // of one group
};

struct LogTable {
  SourceLocation where;
  std::string program;  // as "all_reduce_perf"; older logs do not say
  std::string remark;   // of a table that xferlab wrote
  std::vector<LogRank> ranks;
  std::vector<Placement> placements;  // what the file's own account can mean, with the likeliest first
  bool may_lack_ranks = true;         // people trim the list
  std::optional<std::size_t> gpus_per_process;
  std::vector<LogRow> rows;
  bool has_redop = true;  // older logs have only the columns that apply
  bool has_root = true;
  bool ended = false;
  bool failed = false;  // it ends with a count of wrong values
};

/// The tables of a file, and why any rows are not in them.
struct Log {
  std::vector<LogTable> tables;
  std::vector<std::string> omissions;
  std::string crash;                       // the first sign that a program did not get to its end
  std::vector<std::string> missed_floors;  // where a program says that its average bandwidth is too low
  bool simulated = false;
};

void require_row_limit(std::size_t rows, const SourceLocation& where);
/// Throws InputError if it is over the limit, or out of order.
void add_rank(LogTable& table, LogRank rank, const SourceLocation& where);
/// Of the table's `ranks`, if the last of them is the job's last. Throws InputError for unequal groups.
Placement listed_placement(const LogTable& table);

/// Of nccl-tests' names of types.
std::optional<Bytes> type_width(std::string_view type);
/// By any name that it is built or reported under, such as "/opt/all_reduce_perf_mpi" or "AllReduce"; or null.
const TestProgram* program_named(std::string_view name);

struct TestRun {
  Pattern pattern{};
  Placement placement;
};

/// Nothing for a program that has no pattern. What the file does not say is taken from the table's figures, and then
/// from the file's name. Throws InputError if those leave a doubt, or disagree.
std::optional<TestRun> run_of(const LogTable& table);

}  // namespace xferlab::interop::nccl_tests
