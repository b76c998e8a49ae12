#include "analysis/answer.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <set>

namespace xferlab::analysis {
namespace {

using ComparedRows = std::vector<const ComparedRow*>;

/// "1.11x", "6.4x" or "120x"
std::string factor_text(double factor) {
  const int decimals = factor < 2 ? 2 : 1;
  return fmt::format("{:.{}f}x", factor, factor < 100 ? decimals : 0);
}

Bytes size_of_row(const ComparedRow* row) { return row->info().size_bytes; }

/// "from 4 MiB", if `some` are all that `judged` has between two sizes.
std::optional<std::string> size_range(const ComparedRows& some, const ComparedRows& judged) {
  const auto [least, most] = std::ranges::minmax(some, {}, size_of_row);
  const auto [first, last] = std::ranges::minmax(judged, {}, size_of_row);
  const Bytes low = size_of_row(least);
  const Bytes high = size_of_row(most);
  const auto is_between = [=](const ComparedRow* row) { return size_of_row(row) >= low && size_of_row(row) <= high; };
  if (size_of_row(first) == size_of_row(last) || std::ranges::count_if(judged, is_between) != std::ssize(some))
    return std::nullopt;
  if (some.size() == judged.size()) return "at every size";
  if (low == high) return "at " + format_size(low, " ");
  if (low == size_of_row(first)) return "to " + format_size(high, " ");
  return "from " + format_size(low, " ") + (high == size_of_row(last) ? "" : " to " + format_size(high, " "));
}

std::set<std::string> hosts_among(const ComparedRows& rows) {
  std::set<std::string> hosts;
  for (const ComparedRow* row : rows) {
    if (const auto& node = row->info().node) hosts.insert(node->label());
  }
  return hosts;
}

/// Where `some` of the rows are, after a space; or nothing if there is only the one.
std::string extent_of(const ComparedRows& some, const ComparedRows& judged) {
  if (const auto hosts = hosts_among(some); !hosts.empty()) {
    const std::string all = counted(hosts_among(judged).size(), "host");
    return hosts.size() == 1 ? fmt::format(" on {}, of {}", *hosts.begin(), all)
                             : fmt::format(" on {} of {}", hosts.size(), all);
  }
  if (const auto sizes = size_range(some, judged)) return " " + *sizes;
  if (judged.size() == 1) return {};
  return some.size() == judged.size() ? " in every row" : fmt::format(" in {} of {} rows", some.size(), judged.size());
}

/// "up to 6.4x slower from 4 MiB"
std::string change_clause(const ComparedRows& some, const ComparedRows& judged, const char* word) {
  const auto factor = [](const ComparedRow* row) {
    return std::max(row->ratio.value_or(1), 1 / row->ratio.value_or(1));
  };
  const auto [least, most] = std::ranges::minmax(some, {}, factor);
  const std::string text = factor_text(factor(most));
  return fmt::format("{}{} {}{}", factor_text(factor(least)) == text ? "" : "up to ", text, word,
                     extent_of(some, judged));
}

std::string different_work(const ComparedRows& different, std::size_t rows) {
  const auto is_certain = [](const ComparedRow* row) {
    return row->a && row->b && ((row->a->effect && row->b->effect) || row->a->ranks != row->b->ranks);
  };
  const char* verb = std::ranges::all_of(different, is_certain) ? "do" : "may do";
  if (rows > 1) return fmt::format("A and B {} different work in {}", verb, counted(different.size(), "row"));
  const ComparedRow& row = *different.front();
  return fmt::format("A and B {} different work, A in {} and B in {}", verb,
                     format_rough_time(Micros(row.before_us.value_or(0))),
                     format_rough_time(Micros(row.after_us.value_or(0))));
}

std::string unsettled_ratios(const ComparedRows& judged) {
  const auto [least, most] = std::ranges::minmax(judged, {}, &ComparedRow::ratio);
  const std::string low = fmt::format("{:.2f}", least->ratio.value_or(1));
  const std::string high = fmt::format("{:.2f}", most->ratio.value_or(1));
  return fmt::format("B takes {} times A's time, and no change is certain", low == high ? low : low + " to " + high);
}

}  // namespace

std::vector<const ComparedRow*> worst_first(const Comparison& comparison) {
  ComparedRows rows;
  for (const ComparedRow& row : comparison.rows) rows.push_back(&row);
  std::ranges::stable_sort(rows, std::greater(), [](const ComparedRow* row) {
    return row->verdict == Verdict::worse ? row->ratio.value_or(1) : 0;
  });
  return rows;
}

Answer answer_of(const Comparison& comparison) {
  const auto rows_that = [&comparison](const auto& holds) {
    ComparedRows rows;
    for (const ComparedRow& row : comparison.rows) {
      if (holds(row)) rows.push_back(&row);
    }
    return rows;
  };
  using Compared = const ComparedRow&;
  const ComparedRows judged = rows_that([](Compared row) { return row.ratio.has_value(); });
  const ComparedRows slower = rows_that([](Compared row) { return row.verdict == Verdict::worse && !row.unsteady; });
  const ComparedRows unsteady = rows_that([](Compared row) { return row.verdict == Verdict::worse && row.unsteady; });
  const ComparedRows faster = rows_that([](Compared row) { return row.verdict == Verdict::better; });
  const ComparedRows different = rows_that([](Compared row) { return row.verdict == Verdict::different; });
  std::vector<std::string> clauses;
  if (!slower.empty()) clauses.push_back(change_clause(slower, judged, "slower"));
  if (!unsteady.empty()) clauses.push_back("slower in some of its runs" + extent_of(unsteady, judged));
  if (!faster.empty()) clauses.push_back(change_clause(faster, judged, "faster"));
  if (clauses.empty() && !different.empty()) return {different_work(different, comparison.rows.size())};
  if (clauses.empty())
    return {std::ranges::count(judged, Verdict::inconclusive, &ComparedRow::verdict) == 0 ? ""
                                                                                          : unsettled_ratios(judged)};
  return {fmt::format("B is {}", fmt::join(clauses, ", and ")),
          !slower.empty() && hosts_among(slower).empty() && size_range(slower, judged)};
}

}  // namespace xferlab::analysis
