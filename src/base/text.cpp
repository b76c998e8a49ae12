#include "base/text.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <numeric>

namespace xferlab {
namespace {

/// Edit distance in which swapping two neighbours is one slip.
std::size_t slips_between(std::string_view a, std::string_view b) {
  std::vector<std::size_t> older(b.size() + 1);
  std::vector<std::size_t> previous(b.size() + 1);
  std::vector<std::size_t> row(b.size() + 1);
  std::iota(previous.begin(), previous.end(), 0);
  for (std::size_t i = 1; i <= a.size(); ++i) {
    row[0] = i;
    for (std::size_t j = 1; j <= b.size(); ++j) {
      row[j] = std::min({previous[j] + 1, row[j - 1] + 1, previous[j - 1] + (a[i - 1] == b[j - 1] ? 0 : 1)});
      if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1]) row[j] = std::min(row[j], older[j - 2] + 1);
    }
    older.swap(previous);
    previous.swap(row);
  }
  return previous.back();
}

bool is_continuation(char byte) { return (static_cast<unsigned char>(byte) & 0xC0U) == 0x80U; }

/// What other tools, or the reports, call it.
bool is_other_name(std::string_view typed, std::string_view known) {
  constexpr auto kNames = std::to_array<std::pair<std::string_view, std::string_view>>({{"src", "from"},
                                                                                        {"source", "from"},
                                                                                        {"dst", "to"},
                                                                                        {"dest", "to"},
                                                                                        {"destination", "to"},
                                                                                        {"bytes", "size"},
                                                                                        {"placement", "ranks"},
                                                                                        {"xml", "junit"},
                                                                                        {"min_gbps", "min_gb_per_s"},
                                                                                        {"max_gbps", "max_gb_per_s"}});
  return std::ranges::find(kNames, std::pair(typed, known)) != kNames.end();
}

}  // namespace

std::string_view trim(std::string_view text) {
  constexpr std::string_view kSpace = " \t\r\n";
  const auto first = text.find_first_not_of(kSpace);
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(kSpace) - first + 1);
}

std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> parts;
  for (auto end = text.find(separator); end != std::string_view::npos; end = text.find(separator)) {
    parts.push_back(text.substr(0, end));
    text.remove_prefix(end + 1);
  }
  parts.push_back(text);
  return parts;
}

std::string lower_case(std::string_view text) {
  std::string lower(text);
  for (char& c : lower) {
    if (c >= 'A' && c <= 'Z') c = static_cast<char>(c - 'A' + 'a');
  }
  return lower;
}

std::string folded(std::string_view word) {
  std::string result = lower_case(trim(word));
  std::ranges::replace(result, '-', '_');
  return result;
}

std::optional<std::uint64_t> to_unsigned(std::string_view text, int base) {
  std::uint64_t value = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value, base);
  if (error != std::errc{} || end != text.end()) return std::nullopt;
  return value;
}

std::optional<double> to_double(std::string_view text) {
  double value = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  if (error != std::errc{} || end != text.end() || !std::isfinite(value)) return std::nullopt;
  return value;
}

std::size_t utf8_length(std::string_view text) {
  const auto lead = static_cast<unsigned char>(text.front());
  if (lead < 0x80) return 1;
  if (lead < 0xC2 || lead > 0xF4) return 0;
  const std::size_t length = 2U + (lead >= 0xE0 ? 1U : 0U) + (lead >= 0xF0 ? 1U : 0U);
  if (text.size() < length || !std::ranges::all_of(text.substr(1, length - 1), is_continuation)) return 0;
  const auto second = static_cast<unsigned char>(text[1]);
  const bool overlong = (lead == 0xE0 && second < 0xA0) || (lead == 0xF0 && second < 0x90);
  const bool not_a_character = (lead == 0xED && second > 0x9F) || (lead == 0xF4 && second > 0x8F);
  return overlong || not_a_character ? 0 : length;
}

std::string printable(std::string_view text) {
  std::string result;
  while (!text.empty()) {
    const auto lead = static_cast<unsigned char>(text.front());
    std::size_t length = utf8_length(text);
    const bool c1_control = length == 2 && lead == 0xC2 && static_cast<unsigned char>(text[1]) < 0xA0;
    const bool not_in_xml = text.starts_with("\xEF\xBF\xBE") || text.starts_with("\xEF\xBF\xBF");
    if (length == 0 || lead < 0x20 || lead == 0x7F || c1_control || not_in_xml) {
      result += fmt::format("\\x{:02x}", lead);
      length = 1;
    } else {
      result += text.substr(0, length);
    }
    text.remove_prefix(length);
  }
  return result;
}

std::size_t display_width(std::string_view text) {
  if (std::ranges::none_of(text, is_continuation)) return text.size();
  // fmt knows which characters are wide, and shows it only in how it pads.
  const std::size_t padding = fmt::formatted_size("{:<{}}", text, text.size()) - text.size();
  return text.size() - padding;
}

std::optional<std::string> nearest_word(std::string_view word, const std::vector<std::string>& candidates) {
  constexpr std::size_t kLongestCompared = 64;
  const std::string typed = folded(word.substr(0, kLongestCompared));
  std::optional<std::string> nearest;
  std::size_t fewest = (typed.size() <= 4 ? 1 : std::max<std::size_t>(2, typed.size() / 3)) + 1;
  for (const auto& candidate : candidates) {
    const std::string known = folded(std::string_view(candidate).substr(0, kLongestCompared));
    std::size_t slips = slips_between(typed, known);
    if (typed.size() >= 3 && known.starts_with(typed)) slips = std::min<std::size_t>(slips, typed.size() <= 4 ? 1 : 2);
    if (is_other_name(typed, known)) slips = 0;
    if (slips < fewest && slips < known.size()) {
      fewest = slips;
      nearest = candidate;
    }
  }
  return nearest;
}

std::string suggestion(std::string_view word, const std::vector<std::string>& candidates) {
  constexpr std::size_t kMostListed = 40;
  if (const auto nearest = nearest_word(word, candidates)) return fmt::format("; did you mean '{}'?", *nearest);
  if (candidates.empty() || candidates.size() > kMostListed) return {};
  return fmt::format("; expected one of: {}", fmt::join(candidates, ", "));
}

std::string first_few(std::span<const std::string> items, std::size_t most, std::string_view separator) {
  const auto shown = items.first(std::min(most, items.size()));
  const std::size_t rest = items.size() - shown.size();
  return fmt::format("{}{}", fmt::join(shown, separator),
                     rest == 0 ? "" : fmt::format("{}and {} more", separator, rest));
}

std::string counted(std::uint64_t count, std::string_view noun) {
  const char* plural = noun.ends_with('s') ? "es" : "s";
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : plural);
}

}  // namespace xferlab
