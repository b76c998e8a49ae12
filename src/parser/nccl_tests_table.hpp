#pragma once

// One table of an nccl-tests log, as it is written, and which collective it is of.

#include <optional>

#include "model/settings.hpp"

namespace xferlab::nccl_tests {

struct LogRow {
  int line = 0;
  Bytes size = 0;
  std::uint64_t count = 0;
  std::string type;
  std::string redop;  // empty if it does not reduce
  std::optional<std::uint64_t> root;
  double time_us = 0;
  double algbw = 0;
  double busbw = 0;
  bool in_place = false;  // the log has no other time
  bool wrong = false;
  std::array<bool, 2> checked{};  // out of place, and in place
};

/// The columns of a table, from its heading.
class Layout {
 public:
  /// Nothing unless the words are a heading. Throws InputError for one without times.
  static std::optional<Layout> from_heading(std::span<const std::string_view> words, const SourceLocation& where);

  /// Whether the words begin as a row does.
  static bool starts_row(std::span<const std::string_view> words);
  /// Nothing if the row is cut short, or other output has broken into it.
  [[nodiscard]] std::optional<LogRow> read_row(std::span<const std::string_view> words) const;

  bool has_redop = false;
  bool has_root = false;

 private:
  bool counts_wrong_ = false;          // older logs give the largest error instead
  std::optional<std::size_t> second_;  // where the in-place figures start, after the first time
};

struct LogRank {
  std::string host;
  std::string model;
};

struct LogTable {
  SourceLocation where;
  Layout layout;
  std::string program;  // as "all_reduce_perf"; older logs do not say
  std::string remark;   // of a table that xferlab wrote
  std::vector<LogRank> ranks;
  std::vector<LogRow> rows;
  bool only_in_place = false;
  bool ended = false;
  bool failed = false;  // it ends with a count of wrong values
};

/// Pattern::none for a program that has no pattern. Without the program's name it goes by the table's shape and then
/// by the file's name, and throws InputError if those leave a doubt.
Pattern pattern_of(const LogTable& table);

}  // namespace xferlab::nccl_tests
