#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace xferlab {

std::string_view trim(std::string_view text);
std::vector<std::string_view> split(std::string_view text, char separator);
std::string lower_case(std::string_view text);
inline bool is_json_name(std::string_view path) { return lower_case(path).ends_with(".json"); }

/// The form in which keys and keywords are compared: lower case, with '_' for '-'.
std::string folded(std::string_view word);

/// The whole of `text` as a number, or nothing.
std::optional<std::uint64_t> to_unsigned(std::string_view text, int base = 10);
std::optional<double> to_double(std::string_view text);

/// Bytes in the UTF-8 character that `text` starts with; 0 if it is not one.
std::size_t utf8_length(std::string_view text);

/// Spells out control characters and broken UTF-8, so that users' text cannot drive a terminal.
std::string printable(std::string_view text);
std::size_t display_width(std::string_view text);

/// The candidate that `word` is most likely a slip for, if any is near.
std::optional<std::string> nearest_word(std::string_view word, const std::vector<std::string>& candidates);
/// "; did you mean 'x'?" for the candidate nearest to `word`, or the list of candidates if none is near.
std::string suggestion(std::string_view word, const std::vector<std::string>& candidates);

/// "a, b, and 5 more"
std::string first_few(std::span<const std::string> items, std::size_t most, std::string_view separator = ", ");

/// "1 queue", "7 queues".
std::string counted(std::uint64_t count, std::string_view noun);

}  // namespace xferlab
