#include "interop/nccl_tests/row.hpp"

#include <algorithm>

#include "base/text.hpp"

namespace xferlab::interop::nccl_tests {
namespace {

constexpr std::size_t kFigureWords = 4;

bool is_plain_name(std::string_view word) {
  return !word.empty() && word.front() >= 'a' &&
         word.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_") == std::string_view::npos;
}

/// RCCL marks a check that has failed with '*'.
std::optional<double> check_value(std::string_view word) {
  return to_double(word.substr(0, word.size() - (word.ends_with('*') ? 1 : 0)));
}

bool is_row_value(std::string_view word) { return word == "N/A" || check_value(word); }

/// A row is printed in parts, and other output may follow a part with no blank between: "-1node0:17:17 [0] NCCL INFO".
/// A part ends with the root or a check, and a host's name may start with digits.
std::string_view value_before_output(std::string_view word) {
  for (const std::string_view usual : {"-1", "N/A", "0"}) {
    if (word.starts_with(usual)) return usual;
  }
  return word.substr(0, word.find_first_not_of("0123456789"));
}

/// In older logs the first part ends with the type or the reduction.
std::string_view name_before_output(std::string_view word) {
  constexpr auto kReductions = std::to_array<std::string_view>({"none", "sum", "prod", "max", "min", "avg"});
  constexpr std::size_t kLongest = 8;
  std::string_view name = word.substr(0, kLongest);
  while (!name.empty() && !type_width(name) && std::ranges::count(kReductions, name) == 0) name.remove_suffix(1);
  return name;
}

/// Three figures and a check.
struct Figures {
  std::optional<Timing> values;  // none where they are N/A
  bool checked = false;
  bool wrong = false;
};

std::optional<Figures> read_figures(const RowValues& values, std::size_t first, bool counts_wrong) {
  if (values.size() < first + kFigureWords) return std::nullopt;
  const auto words = std::span(values).subspan(first, kFigureWords);
  if (std::ranges::count(words, "N/A") == kFigureWords) return Figures{};
  const auto [time, algbw, busbw] = std::tuple(Figure::read(words[0]), Figure::read(words[1]), Figure::read(words[2]));
  if (!time || !algbw || !busbw) return std::nullopt;
  const auto check = check_value(words[3]);
  return Figures{Timing{*time, *algbw, *busbw}, check.has_value(),
                 words[3].ends_with('*') || (counts_wrong && check > 0)};
}

}  // namespace

RowValues leading_values(WordSpan words) {
  RowValues values;
  for (; !words.empty(); words = words.subspan(1)) {
    const std::string_view word = words.front();
    const std::string_view value = is_row_value(word) ? word : value_before_output(word);
    if (!value.empty()) values.emplace_back(value);
    // A launcher may tag each part, as in "-1[1,0]<stdout>:" and "-1[0]", and the row then goes on.
    const bool is_tag = (word.ends_with(']') || word.ends_with(">:")) && words.size() > 1 && is_row_value(words[1]);
    if (value != word && !is_tag) break;
  }
  return values;
}

RowValues row_start(WordSpan words, std::size_t prefix_words) {
  for (std::size_t i = 0; i + 2 < words.size(); ++i) {
    const std::string_view size = words[i].substr(words[i].find_last_of(":]|>") + 1);
    if (!to_unsigned(size) || !to_unsigned(words[i + 1])) continue;
    RowValues values{std::string(size), std::string(words[i + 1])};
    WordSpan rest = words.subspan(i + 2);
    for (; !rest.empty() && values.size() < 4 && is_plain_name(rest.front()); rest = rest.subspan(1))
      values.emplace_back(rest.front());
    if (const auto name = rest.empty() ? "" : name_before_output(rest.front()); !name.empty() && values.size() < 4)
      values.emplace_back(name);
    std::ranges::move(leading_values(rest), std::back_inserter(values));
    if (values.size() > 2 &&
        (type_width(values[2]) || (i == prefix_words && is_plain_name(values[2]) && has_figures(rest))))
      return values;
  }
  return {};
}

bool has_figures(WordSpan words) {
  const auto is_rate = [](std::string_view word) {
    return word.find('.') != std::string_view::npos && to_double(word);
  };
  for (std::size_t i = 0; i + kFigureWords <= words.size(); ++i) {
    if (is_rate(words[i + 1]) && is_rate(words[i + 2]) && leading_values(words.subspan(i)).size() >= kFigureWords)
      return true;
  }
  return false;
}

WordSpan Layout::heading_in(WordSpan words) {
  constexpr auto kStart = std::to_array<std::string_view>({"size", "count", "type"});
  if (!words.empty() && words.front() == "timestamp") words = words.subspan(1);
  return words.size() > kStart.size() && std::ranges::equal(words.first(kStart.size()), kStart) ? words : WordSpan();
}

Layout::Layout(WordSpan heading, const SourceLocation& where) {
  auto rest = heading.subspan(3);
  const auto take = [&rest](std::string_view word) {
    const bool there = !rest.empty() && rest.front() == word;
    if (there) rest = rest.subspan(1);
    return there;
  };
  has_redop = take("redop");
  has_root = take("root");
  const auto figures = rest;
  if (!take("time") || !take("algbw") || !take("busbw") || rest.empty())
    throw InputError(where, "this table lacks the columns time, algbw, busbw and #wrong; cputime cannot be compared");
  counts_wrong_ = rest.front() == "#wrong";
  if (const auto second = std::ranges::find(rest, "time"); second != rest.end())
    second_ = figures.size() - static_cast<std::size_t>(rest.end() - second);
}

/// Older logs leave the reduction blank.
std::size_t Layout::first_figure(const RowValues& values) const {
  return 3U + (has_redop && values.size() > 3 && is_plain_name(values[3]) ? 1U : 0U) + (has_root ? 1U : 0U);
}

bool Layout::is_whole(const RowValues& values) const {
  return values.size() >= first_figure(values) + second_.value_or(0) + kFigureWords;
}

bool Layout::lacks_parts(const RowValues& values) const {
  const std::size_t start = first_figure(values);
  return !is_whole(values) && values.size() >= start && (values.size() - start) % kFigureWords == 0;
}

std::optional<LogRow> Layout::read_row(const RowValues& values) const {
  const std::size_t start = first_figure(values);
  const auto first = read_figures(values, start, counts_wrong_);
  if (!first) return std::nullopt;
  const auto second = second_ ? read_figures(values, start + *second_, counts_wrong_) : std::nullopt;
  const auto figures = first->values || !second ? first->values : second->values;
  if (!figures) return std::nullopt;
  LogRow row;
  row.size = to_unsigned(values[0]).value_or(0);
  row.count = to_unsigned(values[1]);
  row.type = values[2];
  if (has_redop && is_plain_name(values[3]) && values[3] != "none") row.redop = values[3];
  if (has_root) {
    row.root = to_unsigned(values[start - 1]);
    if (!row.root && values[start - 1] != "-1") return std::nullopt;
  }
  row.timing = *figures;
  if (second) row.second = second->values;
  row.in_place = !first->values;
  row.wrong = first->wrong || (second && second->wrong);
  if (first->checked && second) row.checked_in_place = second->checked;
  // The rate of a small row is too coarse to show that its size has lost a digit.
  const bool divides = row.count == 0 || row.size % row.count.value_or(1) == 0;
  return divides || row.timing.algbw.value >= 1 ? std::optional(row) : std::nullopt;
}

}  // namespace xferlab::interop::nccl_tests
