#include "interop/nccl_tests/table.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <map>
#include <set>

#include "base/text.hpp"
#include "model/limits.hpp"

namespace xferlab::interop::nccl_tests {
namespace {

/// The counts of ranks from `least` to `most`.
struct RankRange {
  std::size_t least = 1;
  std::size_t most = limits::kRanks;

  [[nodiscard]] bool empty() const { return least > most; }
  [[nodiscard]] bool has(std::size_t ranks) const { return least <= ranks && ranks <= most; }
  RankRange operator&(RankRange other) const { return {std::max(least, other.least), std::min(most, other.most)}; }
};

constexpr RankRange kNoRanks{1, 0};

/// busbw over algbw is 1, or a multiple of (ranks - 1) / ranks. `slack` widens busbw beyond its rounding.
RankRange ranks_by_rates(const TestProgram& program, const LogTable& table, const Timing& timing, double slack = 0) {
  const double error = timing.busbw.rounding + slack + timing.busbw.value * 1e-9;
  const double low = std::max(timing.busbw.value - error, 0.0) / (timing.algbw.value + timing.algbw.rounding);
  const double high = (timing.busbw.value + error) / std::max(timing.algbw.value - timing.algbw.rounding, 1e-12);
  const bool is_one = low <= 1 && high >= 1;
  const bool is_all_reduce = program.pattern == Pattern::all_reduce;
  // The oldest all-gather takes the factor out of algbw instead.
  if (is_one && program.pattern == Pattern::all_gather && !table.has_redop) return {};
  if (!program.chunked && !is_all_reduce) return is_one ? RankRange{} : kNoRanks;
  const auto ranks_at = [is_all_reduce](double factor) {
    return 1 / std::max(1 - factor / (is_all_reduce ? 2 : 1), 1e-9);
  };
  return RankRange{} & RankRange{static_cast<std::size_t>(std::ceil(ranks_at(low))),
                                 static_cast<std::size_t>(std::floor(ranks_at(high)))};
}

RankRange ranks_by_count(const TestProgram& program, const LogRow& row) {
  const auto width = type_width(row.type);
  if (!row.count || !width) return {};
  const Bytes elements = row.size / *width;
  if (*row.count == 0 || elements % *row.count != 0) return kNoRanks;
  const std::size_t shares = elements / *row.count;
  if (program.chunked) return {shares, shares};
  return shares == 1 ? RankRange{} : kNoRanks;
}

/// On how many ranks the program could have printed the row.
RankRange ranks_for(const TestProgram& program, const LogTable& table, const LogRow& row, double slack = 0) {
  if (program.rooted != row.root.has_value()) return kNoRanks;
  // sendrecv prints a reduction that it does not do.
  if (program.pattern != Pattern::ring && is_reduction(program.pattern) == row.redop.empty()) return kNoRanks;
  return ranks_by_count(program, row) & ranks_by_rates(program, table, row.timing, slack);
}

/// Signs that tell programs of one shape apart.
bool is_likely(Pattern pattern, const LogTable& table, const LogRow& row) {
  // These two cannot work in place, so they check only the other.
  const bool exchanges = pattern == Pattern::all_to_all || pattern == Pattern::ring;
  if (!table.has_root && (pattern == Pattern::all_to_all || pattern == Pattern::all_gather))
    return exchanges == table.has_redop;
  return row.checked_in_place != exchanges;
}

std::string letters_of_name(std::string_view path) {
  std::string letters = lower_case(path.substr(path.find_last_of("/\\") + 1));
  std::erase_if(letters, [](char c) { return c < 'a' || c > 'z'; });
  return letters;
}

/// "allreduce" for "all_reduce_perf_mpi".
std::string stem_of_program(std::string_view name) {
  const std::string letters = letters_of_name(name);
  return letters.substr(0, letters.rfind("perf"));
}

/// Works out which program printed a table, and on how many ranks.
class TableOrigin {
 public:
  TableOrigin(const LogTable& table, const TestProgram* named)
      : table_(&table), row_(&*std::ranges::max_element(table.rows, {}, &LogRow::size)), named_(named) {}

  [[nodiscard]] TestRun run() const {
    for (const Placement& placement : table_->placements) {
      const double slack = 0.02 + row_->timing.busbw.value / 1000;
      const auto* program =
          choose([&](const TestProgram& one) { return ranks_for(one, *table_, *row_, slack).has(placement.ranks); });
      if (program != nullptr) return {program->pattern, placement};
    }
    const auto* program = choose([this](const TestProgram& one) { return !unlisted_ranks(one).empty(); });
    if (program != nullptr) return {program->pattern, inferred_placement(*program)};
    const std::string stated =
        table_->placements.empty()
            ? ""
            : fmt::format(" for the {} that the log lists", counted(table_->placements.front().ranks, "rank"));
    throw InputError(row_->where, fmt::format("the size, count and rates of this row are not what {} prints{}",
                                              named_ != nullptr ? table_->program : "any known program", stated));
  }

 private:
  /// Null if none fits.
  template <class Fits>
  [[nodiscard]] const TestProgram* choose(const Fits& fits) const {
    if (named_ != nullptr) return fits(*named_) ? named_ : nullptr;
    std::vector<const TestProgram*> found;
    for (const TestProgram& program : kPrograms) {
      if (fits(program)) found.push_back(&program);
    }
    const auto narrow = [&found](const auto& keeps) {
      if (std::ranges::any_of(found, keeps)) std::erase_if(found, std::not_fn(keeps));
    };
    narrow([this](const TestProgram* one) { return is_likely(one->pattern, *table_, *row_); });
    narrow([file = letters_of_name(table_->where.source->name)](const TestProgram* one) {
      return file.find(stem_of_program(one->name)) != std::string::npos;
    });
    if (found.size() < 2) return found.empty() ? nullptr : found.front();
    std::vector<std::string_view> names;
    std::ranges::transform(found, std::back_inserter(names), &TestProgram::name);
    throw InputError(table_->where,
                     fmt::format("the log does not say whether this table is from {}; put that name in the file's "
                                 "name, or add the line '# Collective test starting: {}' at its top",
                                 fmt::join(names, " or "), names.front()));
  }

  /// What the figures allow, if the list of ranks is trimmed or gone.
  [[nodiscard]] RankRange unlisted_ranks(const TestProgram& program) const {
    const auto& listed = table_->ranks;
    if (!table_->may_lack_ranks || std::ranges::any_of(listed, &LogRank::group)) return kNoRanks;
    RankRange range = ranks_for(program, *table_, *row_) & RankRange{listed.empty() ? 1 : listed.back().number + 1};
    const auto narrow = [&range](RankRange other) { range = (range & other).empty() ? range : range & other; };
    for (const LogRow& row : table_->rows) {
      narrow(ranks_for(program, *table_, row));
      if (row.second) narrow(ranks_by_rates(program, *table_, *row.second));
    }
    const std::size_t step = table_->gpus_per_process.value_or(1);
    return {(range.least + step - 1) / step * step, range.most / step * step};
  }

  [[nodiscard]] Placement inferred_placement(const TestProgram& program) const {
    const auto [least, most] = unlisted_ranks(program);
    if (least != most) {
      throw InputError(
          table_->where,
          fmt::format("the log does not list its ranks, and these figures of {} fit {} ranks; put its '# Rank' lines "
                      "back, or at least the last of them",
                      program.name,
                      most > limits::kRanks / 2 ? "any number of" : fmt::format("{} to {}", least, most)));
    }
    return {least, 1, least == table_->gpus_per_process ? std::optional<std::size_t>(1) : std::nullopt};
  }

  const LogTable* table_;
  const LogRow* row_;  // the largest, whose two decimals say the most
  const TestProgram* named_;
};

}  // namespace

std::optional<Figure> Figure::read(std::string_view word) {
  const auto number = to_double(word);
  if (!number || *number < 0) return std::nullopt;
  const std::string_view digits = word.substr(0, word.find_first_of("eE"));
  const std::size_t point = digits.find('.');
  const double decimals = point == std::string_view::npos ? 0 : static_cast<double>(digits.size() - point - 1);
  const double scale = digits.size() == word.size() || *number == 0 ? 1 : *number / to_double(digits).value_or(1);
  return Figure{*number, std::max(0.5 * std::pow(10, -decimals) * scale, 1e-12)};
}

void require_row_limit(std::size_t rows, const SourceLocation& where) {
  if (rows > limits::kCases)
    throw InputError(where, fmt::format("the log is over the limit of {} rows", limits::kCases));
}

void add_rank(LogTable& table, LogRank rank, const SourceLocation& where) {
  if (rank.number >= limits::kRanks)
    throw InputError(where, fmt::format("the ranks are over the limit of {}", limits::kRanks));
  if (!table.ranks.empty() && rank.number <= table.ranks.back().number)
    throw InputError(where, "this rank is out of order; if several runs wrote the log at once, keep the lines of one");
  table.ranks.push_back(std::move(rank));
}

Placement listed_placement(const LogTable& table) {
  std::map<std::uint64_t, std::size_t> sizes;  // of the groups
  std::set<std::string_view> hosts;
  for (const LogRank& rank : table.ranks) {
    ++sizes[rank.group];
    if (rank.group == table.ranks.front().group) hosts.insert(rank.host);
  }
  const std::size_t total = table.ranks.back().number + 1;
  if (sizes.size() == 1 && total != table.ranks.size()) return {total};
  if (std::ranges::any_of(sizes, [&](const auto& group) { return group.second * sizes.size() != total; }))
    throw InputError(table.where, "this run is split into groups, and the log does not list as many ranks of each");
  return {total / sizes.size(), sizes.size(), hosts.size()};
}

std::optional<Bytes> type_width(std::string_view type) {
  static const std::map<std::string_view, Bytes> kWidths{
      {"char", 1},     {"int8", 1},  {"uint8", 1},    {"f8e4m3", 1}, {"f8e5m2", 1}, {"fp8_e4m3", 1},
      {"fp8_e5m2", 1}, {"half", 2},  {"bfloat16", 2}, {"int", 4},    {"int32", 4},  {"uint32", 4},
      {"float", 4},    {"int64", 8}, {"uint64", 8},   {"double", 8}};
  const auto found = kWidths.find(type);
  return found == kWidths.end() ? std::nullopt : std::optional(found->second);
}

const TestProgram* program_named(std::string_view name) {
  // kPrograms has all_reduce before reduce, and so on.
  const auto* found = std::ranges::find_if(kPrograms, [stem = stem_of_program(name)](const TestProgram& one) {
    return stem.ends_with(stem_of_program(one.name));
  });
  return found == kPrograms.end() ? nullptr : found;
}

std::optional<TestRun> run_of(const LogTable& table) {
  const TestProgram* named = program_named(table.program);
  if (named == nullptr && !table.program.empty()) return std::nullopt;
  return TableOrigin(table, named).run();
}

}  // namespace xferlab::interop::nccl_tests
