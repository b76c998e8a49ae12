#pragma once

// Kineto, which writes PyTorch's traces, fills templates with whatever it is given, so a JSON library refuses many of
// them. Its strings hold any bytes, bare backslashes and bare quotes; its values may be `inf`, another bare word or
// nothing; and its commas may be too many.

#include <optional>
#include <string>
#include <string_view>

#include "base/units.hpp"
#include "interop/profiles/pytorch.hpp"

namespace xferlab::interop::traces {

/// Steps through such a text, block by block. What it returns holds until the next call. Failures are InputErrors.
class TraceScanner {
 public:
  /// What a string is a part of, which says what may follow its last quote.
  enum class Within : std::uint8_t { list, map, event };

  TraceScanner(std::string name, NextBlock next_block);

  /// Enters the map or the list that comes next, if that is its opening bracket.
  bool enters(char bracket);
  /// Leaves one, if that is its closing bracket. Otherwise an item comes next.
  bool leaves(char bracket);
  std::string_view key();
  /// Each gives nothing, and stays where it is, if the value is of another kind.
  std::optional<std::string_view> text(Within within);
  std::optional<std::string_view> bare_word();
  void skip_value(Within within);
  void require_end();

  [[noreturn]] void reject(const std::string& cause);

 private:
  static constexpr int kEnd = -1;

  // Offsets count from the first byte that has not been taken.
  int peek(std::size_t offset);
  bool refill();
  void count_lines();
  std::size_t past_blanks(std::size_t offset);
  int next();
  std::size_t next_quote(std::size_t offset);
  bool is_escaped(std::size_t quote);
  std::optional<std::string_view> key_at(std::size_t offset);
  bool is_event_key_at(std::size_t offset);
  bool is_before_event_key(std::size_t quote);
  bool can_end_string(std::size_t quote, Within within);
  std::size_t last_quote(Within within);
  std::string_view take_string(std::size_t quote);
  [[noreturn]] void reject_syntax(std::string_view expected);

  std::string name_;
  NextBlock next_block_;
  std::string buffer_;
  std::size_t taken_ = 0;
  std::string unescaped_;
  std::size_t depth_ = 0;
  Bytes line_ = 1;  // of the buffer's start
  Bytes column_ = 0;
  bool ended_ = false;
};

}  // namespace xferlab::interop::traces
