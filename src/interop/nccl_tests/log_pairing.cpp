// Cases beside the rows of an nccl-tests log, which names no places and was timed by another clock.

#include "interop/nccl_tests/log.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "parser/setting_values.hpp"
#include "planner/cases/job_key.hpp"

namespace xferlab::interop {
namespace nccl_tests {
namespace {

using analysis::Pair;

/// What the clocks may differ by. The log's is of calls in a row, which hide one another's launch, while a run here
/// includes the calls for all of a node's GPUs, and the wait for their signals.
constexpr double kOtherClockUs = 100;
/// A log says nothing of its noise, so drift is assumed twice, as for results of one round.
constexpr double kOneObservation = (1 + analysis::kAssumedDrift) * (1 + analysis::kAssumedDrift);

bool has_root(Pattern pattern) {
  using enum Pattern;
  return pattern == broadcast || pattern == reduce || pattern == gather || pattern == scatter;
}

bool knows_nodes(const CaseInfo& row) { return row.column("nodes") != Value(); }

/// A log's only variant is the time in place of a row that also has one out of place.
bool is_second_time(const CaseInfo& row) { return !row.variant.empty(); }

/// How the case's work differs from the row's; empty if it does not.
std::string work_difference(const CaseInfo& row, const CaseInfo& own) {
  const auto text = [](const CaseInfo& info, const char* column) { return to_string(info.column(column)); };
  const PlaceList& ranks = own.traits.placement;
  if (ranks.empty()) return "the results do not say where the ranks were";
  std::set<Device> gpus;
  std::set<std::optional<std::size_t>> nodes;
  for (const Place& place : ranks.all()) {
    if (place.device.is_gpu()) gpus.insert(place.device);
    nodes.insert(place.device.node);
  }
  if (gpus.size() != own.ranks)
    return fmt::format("the log has a GPU for each rank, and this case has {}", to_string(ranks));
  if (row.column("groups") != Value(std::uint64_t{1})) return "the log is of " + row.from;
  if (knows_nodes(row) && std::to_string(nodes.size()) != text(row, "nodes"))
    return fmt::format("the log is of {}, and this case of {}", row.from, counted(nodes.size(), "node"));
  const Pattern pattern = own.traits.pattern;
  if (is_reduction(pattern) && text(row, "dtype") != text(own, "dtype"))
    return fmt::format("the log sums {}, and this case {}", text(row, "dtype"), text(own, "dtype"));
  if (has_root(pattern) && text(row, "root") != text(own, "root"))
    return fmt::format("the log's root is {}, and this case's {}", text(row, "root"), text(own, "root"));
  const auto has_stride = [&own](std::optional<std::size_t> stride) {
    return own.column("stride") == parser::show_stride(stride);
  };
  if (pattern == Pattern::ring && !has_stride(1) && (!has_stride(std::nullopt) || nodes.size() > 1))
    return "the log's ranks send to the next, and this case's stride is " + text(own, "stride");
  if (row.column("in_place") == Value(true) && own.executor_kind != ExecutorKind::swap)
    return "the log has only times in place";
  if (own.traits.cache != CacheState::hot || own.traits.has_load)
    return "the log has hot caches and no load, unlike this case";
  return own.stand_in.empty() ? "" : "this case has " + own.stand_in;
}

class LogRows {
 public:
  explicit LogRows(std::span<const CaseInfo* const> log) : log_(log) {
    for (std::size_t i = 0; i < log.size(); ++i) {
      if (!is_second_time(*log[i])) by_job_.emplace(key(*log[i], log[i]->size_bytes), i);
    }
  }

  /// One that did the same work, or else the first.
  [[nodiscard]] std::optional<std::size_t> partner_of(const CaseInfo& own) const {
    const Traits& traits = own.traits;
    if (traits.has_matrix || traits.collectives() != 1) return std::nullopt;
    // The two round a size that does not divide among the ranks differently.
    const Bytes slack = own.size_bytes / 1000;
    std::optional<std::size_t> first;
    const auto end = by_job_.upper_bound(key(own, own.size_bytes + slack));
    for (auto entry = by_job_.lower_bound(key(own, own.size_bytes - slack)); entry != end; ++entry) {
      if (work_difference(*log_[entry->second], own).empty()) return entry->second;
      first = first.value_or(entry->second);
    }
    return first;
  }

 private:
  using Job = std::tuple<Pattern, std::uint64_t, Bytes>;

  static Job key(const CaseInfo& info, Bytes size) { return {info.traits.pattern, info.ranks.value_or(0), size}; }

  std::span<const CaseInfo* const> log_;
  std::multimap<Job, std::size_t> by_job_;
};

/// The first times of a log's rows, or the second.
struct LogColumn {
  LogColumn(std::span<const CaseInfo* const> log, bool second) {
    for (std::size_t i = 0; i < log.size(); ++i) {
      if (is_second_time(*log[i]) != second) continue;
      rows.push_back(log[i]);
      numbers.push_back(i);
    }
  }

  [[nodiscard]] std::optional<std::size_t> number_of(std::optional<std::size_t> row) const {
    return row ? std::optional(numbers[*row]) : std::nullopt;
  }

  std::vector<const CaseInfo*> rows;
  std::vector<std::size_t> numbers;  // in the log
};

std::vector<Pair> pair_columns(std::span<const CaseInfo* const> a, std::span<const CaseInfo* const> b) {
  std::vector<Pair> pairs = analysis::pair_cases(a, b);
  std::map<std::string, std::vector<Pair*>> alone;  // by all of the work but the nodes
  for (Pair& pair : pairs) {
    if (pair.a && pair.b) continue;
    const CaseInfo& row = pair.a ? *a[*pair.a] : *b[pair.b.value_or(0)];
    alone[fmt::format("{} {} {}", planner::job_key(row, Sameness::work), row.ranks.value_or(0),
                      to_string(row.column("groups")))]
        .push_back(&pair);
  }
  for (const auto& [work, rows] : alone) {
    if (rows.size() != 2) continue;
    Pair& left = *rows.front();
    Pair& right = *rows.back();
    if (left.a && right.b && !(knows_nodes(*a[*left.a]) && knows_nodes(*b[*right.b]))) std::swap(left.b, right.b);
  }
  std::erase_if(pairs, [](const Pair& pair) { return !pair.a && !pair.b; });
  return pairs;
}

/// A partner has the same collective, count of ranks and size.
std::vector<Pair> pair_with_log(std::span<const CaseInfo* const> log, std::span<const CaseInfo* const> cases) {
  const LogRows rows(log);
  std::vector<Pair> pairs;
  std::set<std::size_t> tried;
  for (std::size_t i = 0; i < cases.size(); ++i) {
    const auto row = pairs.emplace_back(Pair{rows.partner_of(*cases[i]), i}).a;
    if (row && cases[i]->status != Status::unsupported) tried.insert(*row);
  }
  // An unsupported case loses its row if another case has run the same row.
  std::set<std::size_t> taken;
  for (std::size_t i = 0; i < cases.size(); ++i) {
    auto& row = pairs[i].a;
    if (!row) continue;
    taken.insert(*row);
    if (cases[i]->status == Status::unsupported && tried.contains(*row)) row.reset();
  }
  for (std::size_t i = 0; i < log.size(); ++i) {
    if (!taken.contains(i) && !is_second_time(*log[i])) pairs.push_back({i, std::nullopt});
  }
  return pairs;
}

/// A log that does not say how many nodes ran is a partner for any number. The times in place follow, where both logs
/// have them beside the others.
std::vector<Pair> pair_logs(std::span<const CaseInfo* const> a, std::span<const CaseInfo* const> b) {
  std::vector<Pair> pairs;
  for (const bool second : {false, true}) {
    const LogColumn left(a, second);
    const LogColumn right(b, second);
    for (const Pair& pair : pair_columns(left.rows, right.rows)) {
      if (!second || (pair.a && pair.b)) pairs.push_back({left.number_of(pair.a), right.number_of(pair.b)});
    }
  }
  return pairs;
}

void allow_for_log(const CaseInfo& row, const CaseInfo& own, double threshold, analysis::Change& change) {
  const double factor = 1 + kOtherClockUs / std::min(change.before_us.value_or(1), change.after_us.value_or(1));
  const double ratio = change.ratio.value_or(1);
  for (auto* interval : {&change.interval, &change.own_interval}) {
    const Interval old = interval->value_or(Interval{ratio, ratio});
    *interval = {std::min(old.low, ratio / kOneObservation) / factor,
                 std::max(old.high, ratio * kOneObservation) * factor};
  }
  const Interval range = change.interval.value_or(Interval{1, 1});
  const bool clear = (change.verdict == Verdict::worse && range.low > 1 + threshold) ||
                     (change.verdict == Verdict::better && range.high * (1 + threshold) < 1);
  const std::string difference = work_difference(row, own);
  change.reason = difference.empty() ? "a log is one observation by another clock, so only a large difference is judged"
                                     : "not judged: " + difference;
  if (difference.empty() && !knows_nodes(row)) change.reason += "; it does not say how many nodes ran";
  if (!clear || !difference.empty()) change.verdict = Verdict::inconclusive;
}

}  // namespace
}  // namespace nccl_tests

const analysis::LogRules& nccl_tests_rules() {
  using namespace nccl_tests;
  static constexpr analysis::LogRules kRules{pair_with_log, pair_logs, allow_for_log, kOtherClockUs, kOneObservation};
  return kRules;
}

}  // namespace xferlab::interop
