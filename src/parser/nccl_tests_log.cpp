#include "parser/nccl_tests_log.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "model/limits.hpp"
#include "model/nccl_tests.hpp"
#include "model/text.hpp"
#include "parser/nccl_tests_table.hpp"
#include "parser/pasted_text.hpp"

namespace xferlab {
namespace nccl_tests {
namespace {

using Words = std::vector<std::string_view>;
constexpr std::size_t kMostWords = 64;  // more than any line needs

/// Without the label that mpirun --tag-output or srun --label gives it.
std::string_view unlabelled(std::string_view line) {
  line = trim(line);
  const std::string_view label = line.substr(0, line.find(':'));
  const bool is_label = label.size() < line.size() && (label.ends_with("]<stdout>") || to_unsigned(label));
  return is_label ? trim(line.substr(label.size() + 1)) : line;
}

bool begins(const Words& words, std::initializer_list<std::string_view> start) {
  return words.size() >= start.size() && std::equal(start.begin(), start.end(), words.begin());
}

std::string_view word_after(const Words& words, std::string_view word) {
  const auto found = std::ranges::find(words, word);
  return words.end() - found > 1 ? found[1] : std::string_view();
}

/// Calls `visit` with each line and its number, until that gives false.
template <class Visit>
void for_each_line(std::string_view text, const Visit& visit) {
  int number = 0;
  for (std::size_t begin = 0; begin < text.size();) {
    const std::size_t end = std::min(text.size(), text.find('\n', begin));
    if (!visit(unlabelled(plain_line(text.substr(begin, end - begin))), ++number)) return;
    begin = end + 1;
  }
}

class LogReader {
 public:
  explicit LogReader(Source source) : source_(std::move(source)) {}

  Results read() && {
    if (source_->text.size() > limits::kFileBytes)
      throw InputError({source_}, fmt::format("the log is over the limit of {}", format_size(limits::kFileBytes)));
    results_.machine.name = "of the log";
    for_each_line(source_->text, [this](std::string_view line, int number) {
      read_line(line, {source_, number, 1});
      return true;
    });
    end_table();
    if (!broken_.empty()) {
      omit(fmt::format("rows that are cut short, or broken by other output, on line {}", first_few(broken_, 5)));
    }
    if (results_.cases.empty()) {
      throw InputError({source_}, "this log has no time to compare" +
                                      (results_.skipped.empty() ? "" : ": " + results_.skipped.front().reason));
    }
    describe_machine();
    return std::move(results_);
  }

 private:
  void read_line(std::string_view line, const SourceLocation& where) {
    const Words words = words_of(line, kMostWords);
    if (table_ && !table_->ended && Layout::starts_row(words)) {
      read_row(words, where);
    } else if (!line.starts_with('#')) {
      return;
    } else if (const auto layout = Layout::from_heading(words, where)) {
      start_table(*layout, where);
    } else if (begins(words, {"#", "Rank"})) {
      read_rank(line, words, where);
    } else if (begins(words, {"#", "Collective", "test", "starting:"})) {
      next_.program = word_after(words, "starting:");
    } else if (begins(words, {"#", "Using", "devices"})) {
      next_.ranks.clear();
    } else if (begins(words, {"#", "in-place"})) {
      next_.only_in_place = true;
    } else if (table_ && begins(words, {"#", "Out", "of", "bounds", "values"})) {
      table_->ended = true;
      table_->failed = words.back() == "FAILED";
    } else if (line.starts_with(kRemarkLine)) {
      next_.remark = line;
    } else if (line.starts_with(kSimulatedLine)) {
      results_.machine.simulated = true;
    }
  }

  void read_rank(std::string_view line, const Words& words, const SourceLocation& where) {
    if (const auto group = word_after(words, "Group"); !group.empty() && group != "0")
      throw InputError(where, "this run is split into groups that work at the same time, which no pattern does");
    if (to_unsigned(word_after(words, "Rank")) != next_.ranks.size())
      throw InputError(where, fmt::format("expected rank {}; the log must list every rank", next_.ranks.size()));
    if (next_.ranks.size() == limits::kRanks)
      throw InputError(where, fmt::format("the ranks are over the limit of {}", limits::kRanks));
    const std::size_t address_end = line.find(']');
    next_.ranks.push_back(
        {std::string(word_after(words, "on")),
         std::string(address_end == std::string_view::npos ? "" : trim(line.substr(address_end + 1)))});
  }

  void start_table(const Layout& layout, const SourceLocation& where) {
    end_table();
    if (next_.ranks.empty())
      throw InputError(where, "no '# Rank' lines come before this table, so the log does not say how many GPUs ran");
    table_ = std::exchange(next_, {});
    table_->layout = layout;
    table_->where = where;
  }

  void read_row(const Words& words, const SourceLocation& where) {
    if (++rows_ > limits::kCases)
      throw InputError(where, fmt::format("the log is over the limit of {} rows", limits::kCases));
    // NOLINTNEXTLINE(bugprone-unchecked-optional-access): rows are read only in a table
    LogTable& table = *table_;
    auto row = table.layout.read_row(words);
    if (!row) broken_.push_back(std::to_string(where.line));
    if (!row || row->size == 0 || row->count == 0) return;
    // Whatever shifts a column or drops a digit shows here. The oldest all-gather leaves a rank's own chunk out of
    // algbw.
    constexpr double kRounding = 0.06;
    const auto rate = [&row](double us) { return static_cast<double>(row->size) / std::max(us, 1e-9) / 1e3; };
    const auto ranks = static_cast<double>(table.ranks.size());
    const double share = table.layout.has_redop ? 1 : (ranks - 1) / ranks;
    if (row->time_us == 0 || row->algbw > 1.01 * rate(row->time_us - kRounding) + kRounding ||
        row->algbw < 0.99 * share * rate(row->time_us + kRounding) - kRounding) {
      // Some programs without a pattern count their bytes otherwise.
      if (table.program.empty() || std::ranges::count(kPrograms, table.program, &TestProgram::name) != 0)
        throw InputError(where, "this row's algbw is not its size over its time");
    }
    row->line = where.line;
    table.rows.push_back(std::move(*row));
  }

  void end_table() {
    if (!table_) return;
    const LogTable table = std::move(*table_);
    table_.reset();
    results_.interrupted = results_.interrupted || !table.ended;
    if (table.rows.empty()) return;
    const Pattern pattern = pattern_of(table);
    if (pattern == Pattern::none) {
      omit(table.program + " has no pattern in xferlab");
      return;
    }
    if (table.ranks.size() > ranks_.size()) ranks_ = table.ranks;
    if (remarks_.try_emplace({pattern, table.ranks.size()}, table.remark).first->second != table.remark)
      throw InputError(table.where, "xferlab wrote several tables of this collective; compare its results as JSON");
    std::set<std::string_view> hosts;
    for (const LogRank& rank : table.ranks) hosts.insert(rank.host);
    // Older logs do not say which rows were wrong.
    const bool all_wrong = table.failed && std::ranges::none_of(table.rows, &LogRow::wrong);
    for (const LogRow& row : table.rows) {
      if (is_reduction(pattern) && row.redop != "sum") {
        omit(fmt::format("xferlab has no reduction '{}'", row.redop));
        continue;
      }
      CaseResult& result = case_for(describe_row(pattern, table, row, hosts.size()));
      result.rounds.front().samples_us.push_back(row.time_us);
      if (!row.wrong && !all_wrong) continue;
      result.info.status = Status::invalid;
      result.info.reason = "the log reports wrong values";
    }
  }

  static CaseInfo describe_row(Pattern pattern, const LogTable& table, const LogRow& row, std::size_t nodes) {
    const auto dtype = keyword_value<ElementType>(row.type);
    const std::string type = dtype ? name_of(*dtype) : row.type;
    const bool in_place = row.in_place || table.only_in_place;
    CaseInfo info;
    info.test = name_of(pattern);
    info.ranks = table.ranks.size();
    info.size_bytes = row.size;
    info.id = fmt::format("{}/size={}/ranks={}{}/dtype={}{}{}", info.test, format_size(row.size), table.ranks.size(),
                          nodes > 1 ? fmt::format("/nodes={}", nodes) : "", type,
                          row.root ? fmt::format("/root={}", *row.root) : "", in_place ? "/in-place" : "");
    info.from = info.to = counted(table.ranks.size(), "GPU") + " of " + counted(nodes, "node");
    info.engine = table.remark.empty() ? "nccl-tests" : "xferlab";
    info.executor = "auto";
    info.traits.pattern = pattern;
    info.settings = SharedFields({{"pattern", info.test},
                                  {"dtype", type},
                                  {"root", row.root.value_or(0)},
                                  {"nodes", nodes},
                                  {"in_place", in_place}});
    return info;
  }

  /// A size that the log repeats adds a sample, and is still one observation.
  CaseResult& case_for(CaseInfo info) {
    const auto [entry, fresh] = numbers_.try_emplace(info.id, results_.cases.size());
    if (!fresh) return results_.cases[entry->second];
    CaseResult& result = results_.cases.emplace_back();
    result.info = std::move(info);
    result.rounds.emplace_back();
    return result;
  }

  void omit(std::string reason) {
    if (omitted_.insert(reason).second) results_.skipped.push_back({"left out", std::move(reason)});
  }

  void describe_machine() {
    std::set<std::string> hosts;
    for (const LogRank& rank : ranks_) {
      hosts.insert(rank.host);
      if (!rank.model.empty()) results_.machine.gpus.push_back({{"model", rank.model}});
    }
    results_.machine.environment = {{"hostname", fmt::format("{}", fmt::join(hosts, ", "))}};
  }

  Source source_;
  Results results_;
  LogTable next_;  // what has been said since the last heading
  std::optional<LogTable> table_;
  std::vector<LogRank> ranks_;
  std::map<std::string, std::size_t> numbers_;  // of the cases, by id
  std::map<std::pair<Pattern, std::size_t>, std::string> remarks_;
  std::set<std::string> omitted_;
  std::vector<std::string> broken_;  // the numbers of those lines
  std::size_t rows_ = 0;
};

}  // namespace
}  // namespace nccl_tests

bool is_nccl_tests_log(const SourceText& source) {
  using namespace nccl_tests;
  if (trim(source.text).starts_with('{')) return false;
  bool found = false;
  for_each_line(source.text, [&found](std::string_view line, int /*number*/) {
    // A description may quote a log in its comments.
    const bool describes = line.starts_with("tests:");
    const Words words = line.starts_with('#') ? words_of(line, kMostWords) : Words();
    found = !describes && (found || begins(words, {"#", "nThread"}) || begins(words, {"#", "size", "count", "type"}) ||
                           line.starts_with(kWriterLine));
    return !describes;
  });
  return found;
}

Results read_nccl_tests_log(const Source& source) { return nccl_tests::LogReader(source).read(); }

}  // namespace xferlab
