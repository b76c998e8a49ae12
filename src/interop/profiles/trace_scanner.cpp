#include "interop/profiles/trace_scanner.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/error.hpp"
#include "model/limits.hpp"
#include "parser/documents/json.hpp"

namespace xferlab::interop::traces {
namespace {

bool is_json_blank(int c) { return c == ' ' || c == '\n' || c == '\t' || c == '\r'; }

/// As in `-1.5e+3`, `-nan(ind)`, `N/A` and `default_pg`.
bool is_in_bare_word(int c) {
  const int lower = c | ' ';
  return (c >= '-' && c <= '9') || (lower >= 'a' && lower <= 'z') || c == '+' || c == '_' || c == '(' || c == ')';
}

}  // namespace

TraceScanner::TraceScanner(std::string name, NextBlock next_block)
    : name_(std::move(name)), next_block_(std::move(next_block)) {
  if (peek(2) != kEnd && buffer_.starts_with("\xEF\xBB\xBF")) buffer_.erase(0, 3);
}

inline int TraceScanner::peek(std::size_t offset) {
  while (taken_ + offset >= buffer_.size()) {
    if (!refill()) return kEnd;
  }
  return static_cast<unsigned char>(buffer_[taken_ + offset]);
}

bool TraceScanner::refill() {
  if (ended_) return false;
  count_lines();
  if (buffer_.size() > limits::kProfiledValue)
    reject(fmt::format("a value is over the limit of {}", format_size(limits::kProfiledValue)));
  const std::string_view block = next_block_();
  buffer_ += block;
  ended_ = block.empty();
  return !ended_;
}

/// Of what has been taken, which is then dropped.
void TraceScanner::count_lines() {
  const std::string_view passed(buffer_.data(), taken_);
  line_ += static_cast<Bytes>(std::ranges::count(passed, '\n'));
  const std::size_t last = passed.rfind('\n');
  column_ = last == std::string_view::npos ? column_ + passed.size() : passed.size() - last - 1;
  buffer_.erase(0, std::exchange(taken_, 0));
}

void TraceScanner::reject(const std::string& cause) {
  count_lines();
  const std::string place = fmt::format("{}:{}:{}", name_, line_, column_ + 1);
  throw InputError({std::make_shared<SourceText>(SourceText{place, {}})}, cause);
}

void TraceScanner::reject_syntax(std::string_view expected) {
  if (ended_ && taken_ == buffer_.size())
    reject("the trace is cut off here; its program may have ended while writing it");
  reject(fmt::format("the trace is not valid JSON: expected {}", expected));
}

inline std::size_t TraceScanner::past_blanks(std::size_t offset) {
  while (is_json_blank(peek(offset))) ++offset;
  return offset;
}

inline int TraceScanner::next() {
  const std::size_t blanks = past_blanks(0);
  taken_ += blanks;
  return peek(0);
}

bool TraceScanner::enters(char bracket) {
  if (next() != bracket) return false;
  if (++depth_ > limits::kNesting) reject(fmt::format("the nesting is over the limit of {} levels", limits::kNesting));
  ++taken_;
  return true;
}

bool TraceScanner::leaves(char bracket) {
  int c = next();
  for (; c == ','; c = next()) ++taken_;
  if (c != bracket) return false;
  --depth_;
  ++taken_;
  return true;
}

void TraceScanner::require_end() {
  if (next() != kEnd) reject_syntax("the end of the file");
}

/// A text that ends first is cut off.
inline std::size_t TraceScanner::next_quote(std::size_t offset) {
  for (;;) {
    const std::size_t found = std::string_view(buffer_).find('"', taken_ + offset);
    if (found != std::string_view::npos) return found - taken_;
    offset = buffer_.size() - taken_;
    if (refill()) continue;
    taken_ = buffer_.size();
    reject_syntax("a quote");
  }
}

inline bool TraceScanner::is_escaped(std::size_t quote) {
  std::size_t start = quote;
  while (buffer_[taken_ + start - 1] == '\\') --start;
  return (quote - start) % 2 == 1;
}

/// As it is written, if a string and a colon are there.
std::optional<std::string_view> TraceScanner::key_at(std::size_t offset) {
  if (peek(offset) != '"') return std::nullopt;
  std::size_t quote = next_quote(offset + 1);
  while (is_escaped(quote)) quote = next_quote(quote + 1);
  const int after = peek(past_blanks(quote + 1));
  if (after != ':' && after != kEnd) return std::nullopt;
  return std::string_view(buffer_).substr(taken_ + offset + 1, quote - offset - 1);
}

bool TraceScanner::is_event_key_at(std::size_t offset) {
  constexpr auto kKeys = std::to_array<std::string_view>({"ph", "cat", "pid", "tid", "ts", "dur"});
  // The first test keeps a run of escaped quotes from being searched once for each.
  return is_in_bare_word(peek(offset + 1)) && (peek(offset + 3) == '"' || peek(offset + 4) == '"') &&
         std::ranges::count(kKeys, key_at(offset).value_or("")) != 0;
}

bool TraceScanner::is_before_event_key(std::size_t quote) {
  const std::size_t comma = past_blanks(quote + 1);
  return peek(comma) == ',' && is_event_key_at(past_blanks(comma + 1));
}

/// True of every string of valid JSON.
bool TraceScanner::can_end_string(std::size_t quote, Within within) {
  std::size_t offset = past_blanks(quote + 1);
  const bool has_comma = peek(offset) == ',';
  if (has_comma && within == Within::list) return true;
  while (peek(offset) == ',') offset = past_blanks(offset + 1);
  if (peek(offset) != (within == Within::list ? ']' : '}'))
    return peek(offset) == kEnd || (has_comma && key_at(offset));
  const int after = peek(past_blanks(offset + 1));
  return after == ',' || after == '}' || after == ']' || after == kEnd;
}

/// The name of a Python frame may be source code, with maps of its own. So once an event's string has shown a bare
/// quote, only one of the event's own keys ends it.
std::size_t TraceScanner::last_quote(Within within) {
  bool has_bare_quote = false;
  for (std::size_t quote = next_quote(1);; quote = next_quote(quote + 1)) {
    const bool escaped = is_escaped(quote);
    const bool needs_key = escaped || (has_bare_quote && within == Within::event);
    if (needs_key ? within == Within::event && is_before_event_key(quote) : can_end_string(quote, within)) return quote;
    // A quote has been lost, and going on would swallow an event.
    if (!escaped && is_event_key_at(quote)) reject_syntax("a quote at the end of this string");
    has_bare_quote = has_bare_quote || !escaped;
  }
}

/// One whose backslashes are not all escapes, such as a path on Windows, stays as it is.
std::string_view TraceScanner::take_string(std::size_t quote) {
  const std::string_view quoted = std::string_view(buffer_).substr(taken_, quote + 1);
  taken_ += quoted.size();
  if (quoted.find('\\') != std::string_view::npos) {
    if (const auto value = parser::Json::parse(quoted, nullptr, false); value.is_string())
      return unescaped_ = value.get_ref<const std::string&>();
  }
  return quoted.substr(1, quote - 1);
}

std::string_view TraceScanner::key() {
  next();
  const auto written = key_at(0);
  if (!written) reject_syntax("a key and a colon");
  const std::size_t quote = written->size() + 1;
  const std::size_t colon = past_blanks(quote + 1);
  const std::string_view name = take_string(quote);
  taken_ = std::min(taken_ + colon - quote, buffer_.size());
  return name;
}

std::optional<std::string_view> TraceScanner::text(Within within) {
  if (next() != '"') return std::nullopt;
  return take_string(last_quote(within));
}

std::optional<std::string_view> TraceScanner::bare_word() {
  const int first = next();
  if (!is_in_bare_word(first) && first != ',' && first != '}') return std::nullopt;
  std::size_t length = 0;
  while (is_in_bare_word(peek(length))) ++length;
  taken_ += length;
  return std::string_view(buffer_).substr(taken_ - length, length);
}

void TraceScanner::skip_value(Within within) {
  if (next() == '"') {
    const std::size_t quote = last_quote(within);
    taken_ += quote + 1;
  } else if (enters('{')) {
    while (!leaves('}')) {
      key();
      skip_value(Within::map);
    }
  } else if (enters('[')) {
    while (!leaves(']')) skip_value(Within::list);
  } else if (const auto word = bare_word(); !word || (word->empty() && within == Within::list)) {
    reject_syntax("a value");
  }
}

}  // namespace xferlab::interop::traces
