#include "parser/nccl_tests_table.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <filesystem>

#include "model/nccl_tests.hpp"
#include "model/text.hpp"

namespace xferlab::nccl_tests {
namespace {

bool starts_with_letter(std::string_view word) { return std::isalpha(static_cast<unsigned char>(word.front())) != 0; }

std::optional<double> figure(std::string_view word) {
  const auto number = to_double(word);
  return number && std::isfinite(*number) && *number >= 0 ? number : std::nullopt;
}

/// Three figures and a check, which RCCL marks with '*' where it has failed.
struct Figures {
  std::optional<std::array<double, 3>> values;  // none where they are N/A
  bool checked = false;
  bool wrong = false;
};

std::optional<Figures> read_figures(std::span<const std::string_view> words, bool counts_wrong) {
  if (words.size() < 4) return std::nullopt;
  if (std::ranges::count(words.first(4), "N/A") == 4) return Figures{};
  const auto [time, algbw, busbw] = std::tuple(figure(words[0]), figure(words[1]), figure(words[2]));
  const bool starred = words[3].ends_with('*');
  const auto check = to_double(words[3].substr(0, words[3].size() - (starred ? 1 : 0)));
  if (!time || !algbw || !busbw || (!check && words[3] != "N/A")) return std::nullopt;
  return Figures{{{*time, *algbw, *busbw}}, check.has_value(), starred || (counts_wrong && check > 0)};
}

/// Of the largest row, whose two decimals say the most.
bool has_bus_factor(const LogRow& row, double factor) {
  constexpr double kRounding = 0.02;
  return std::abs(row.busbw - factor * row.algbw) <= kRounding + row.busbw / 1000;
}

/// Whether the program could have printed the table.
bool fits(const TestProgram& program, const LogTable& table, const LogRow& row) {
  const auto ranks = static_cast<double>(table.ranks.size());
  const Pattern pattern = program.pattern;
  const Bytes share = row.size / (program.chunked ? table.ranks.size() : 1);
  const Bytes width = share / row.count;
  const auto dtype = keyword_value<ElementType>(row.type);
  const Bytes known = dtype ? element_bytes(*dtype) : width;
  if (share % row.count != 0 || width == 0 || width > sizeof(double) || width != known) return false;
  if (program.rooted != row.root.has_value()) return false;
  // sendrecv prints a reduction that it does not do.
  if (pattern != Pattern::ring && is_reduction(pattern) == row.redop.empty()) return false;
  if (pattern == Pattern::all_reduce) return has_bus_factor(row, 2 * (ranks - 1) / ranks);
  // The oldest all-gather takes the factor out of algbw instead.
  const bool is_oldest = pattern == Pattern::all_gather && !table.layout.has_redop && has_bus_factor(row, 1);
  return is_oldest || has_bus_factor(row, program.chunked ? (ranks - 1) / ranks : 1);
}

/// Signs that tell programs of one shape apart.
bool is_likely(Pattern pattern, const LogTable& table, const LogRow& row) {
  const Layout& layout = table.layout;
  // These two cannot work in place, so they check only the other.
  const bool exchanges = pattern == Pattern::all_to_all || pattern == Pattern::ring;
  if (!layout.has_root && (pattern == Pattern::all_to_all || pattern == Pattern::all_gather))
    return exchanges == layout.has_redop;
  return !row.checked[0] || exchanges != row.checked[1];
}

std::string letters_of(std::string_view text) {
  std::string letters = lower_case(text);
  std::erase_if(letters, [](char c) { return c < 'a' || c > 'z'; });
  return letters;
}

}  // namespace

std::optional<Layout> Layout::from_heading(std::span<const std::string_view> words, const SourceLocation& where) {
  constexpr auto kStart = std::to_array<std::string_view>({"#", "size", "count", "type"});
  if (words.size() <= kStart.size() || !std::ranges::equal(words.first(kStart.size()), kStart)) return std::nullopt;
  Layout layout;
  auto rest = words.subspan(kStart.size());
  const auto take = [&rest](std::string_view word) {
    const bool there = !rest.empty() && rest.front() == word;
    if (there) rest = rest.subspan(1);
    return there;
  };
  layout.has_redop = take("redop");
  layout.has_root = take("root");
  const auto figures = rest;
  if (!take("time") || !take("algbw") || !take("busbw") || rest.empty())
    throw InputError(where, "this table lacks the columns time, algbw, busbw and #wrong; cputime cannot be compared");
  layout.counts_wrong_ = rest.front() == "#wrong";
  if (const auto second = std::ranges::find(rest, "time"); second != rest.end())
    layout.second_ = figures.size() - static_cast<std::size_t>(rest.end() - second);
  return layout;
}

bool Layout::starts_row(std::span<const std::string_view> words) {
  return words.size() > 2 && to_unsigned(words[0]) && to_unsigned(words[1]) && starts_with_letter(words[2]);
}

std::optional<LogRow> Layout::read_row(std::span<const std::string_view> words) const {
  LogRow row;
  row.size = to_unsigned(words[0]).value_or(0);
  row.count = to_unsigned(words[1]).value_or(0);
  row.type = words[2];
  words = words.subspan(3);
  // Older logs leave it blank.
  if (has_redop && !words.empty() && starts_with_letter(words.front()) && words.front() != "N/A") {
    if (words.front() != "none") row.redop = words.front();
    words = words.subspan(1);
  }
  if (has_root) {
    if (words.empty() || (words.front() != "-1" && !to_unsigned(words.front()))) return std::nullopt;
    row.root = to_unsigned(words.front());
    words = words.subspan(1);
  }
  const auto first = read_figures(words, counts_wrong_);
  if (!first) return std::nullopt;
  const auto rest = words.subspan(std::min(second_.value_or(words.size()), words.size()));
  const Figures second = read_figures(rest, counts_wrong_).value_or(Figures{{}, first->checked, false});
  const auto values = first->values ? first->values : second.values;
  if (!values) return std::nullopt;
  std::tie(row.time_us, row.algbw, row.busbw) = std::tuple_cat(*values);
  row.in_place = !first->values;
  row.wrong = first->wrong || second.wrong;
  row.checked = {first->checked, second.checked};
  return row;
}

Pattern pattern_of(const LogTable& table) {
  const LogRow& row = *std::ranges::max_element(table.rows, {}, &LogRow::size);
  const SourceLocation where{table.where.source, row.line, 1};
  const std::string ranks = counted(table.ranks.size(), "rank");
  if (!table.program.empty()) {
    const auto* named = std::ranges::find(kPrograms, table.program, &TestProgram::name);
    if (named == kPrograms.end()) return Pattern::none;
    if (fits(*named, table, row)) return named->pattern;
    throw InputError(where,
                     fmt::format("this row is not what {} prints for the {} that the log lists", table.program, ranks));
  }
  std::vector<TestProgram> found;
  std::ranges::copy_if(kPrograms, std::back_inserter(found),
                       [&](const TestProgram& one) { return fits(one, table, row); });
  const auto narrow = [&found](const auto& keeps) {
    if (std::ranges::any_of(found, keeps)) std::erase_if(found, std::not_fn(keeps));
  };
  narrow([&](const TestProgram& one) { return is_likely(one.pattern, table, row); });
  narrow([file = letters_of(std::filesystem::path(where.source->name).filename().string())](const TestProgram& one) {
    return file.find(letters_of(one.name.substr(0, one.name.rfind('_')))) != std::string::npos;
  });
  if (found.size() == 1) return found.front().pattern;
  if (found.empty())
    throw InputError(where,
                     fmt::format("this row is of no collective that xferlab has, on the {} that the log lists", ranks));
  std::vector<std::string_view> names;
  std::ranges::transform(found, std::back_inserter(names), &TestProgram::name);
  throw InputError(table.where, fmt::format("the log does not say whether this table is from {}; put that name in the "
                                            "file's name, or add the line '# Collective test starting: {}' at its top",
                                            fmt::join(names, " or "), names.front()));
}

}  // namespace xferlab::nccl_tests
