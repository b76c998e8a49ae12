#include "model/columns.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>

namespace xferlab {
namespace {

/// T, or what it holds if it is an optional.
template <class T>
using Unwrapped = std::remove_cvref_t<decltype(*std::optional{std::declval<T>()})>;

template <class Member>
constexpr ColumnType column_type() {
  using Held = Unwrapped<Member>;
  if (std::is_same_v<Held, std::string>) return ColumnType::text;
  if (std::is_same_v<Held, bool>) return ColumnType::flag;
  return std::is_same_v<Held, double> ? ColumnType::number : ColumnType::count;
}

template <class Owner, class Result>
auto& record_part(Result& result) {
  if constexpr (std::is_same_v<Owner, CaseInfo>) {
    return result.info;
  } else if constexpr (std::is_same_v<Owner, Ceiling>) {
    return result.info.ceiling;
  } else if constexpr (std::is_same_v<Owner, Judgement>) {
    return result.judgement;
  } else {
    return result;
  }
}

/// A member of the record, which is saved and read back.
template <class Member, class Owner>
ResultColumn stored(std::string_view name, Member Owner::* member, std::string_view meaning) {
  using Held = Unwrapped<Member>;
  return {
      name, column_type<Member>(), meaning,
      [member](const Row& row) { return or_empty<Held>(record_part<Owner>(*row.result).*member); },
      [member](const Value& value, CaseResult& result) { record_part<Owner>(result).*member = std::get<Held>(value); }};
}

/// A number in a part of the record that a case may lack.
template <class Part, class Owner>
ResultColumn stored(std::string_view name, std::optional<Part> Owner::* part, double Part::* member,
                    std::string_view meaning) {
  return {name, ColumnType::number, meaning,
          [part, member](const Row& row) {
            const auto& own = record_part<Owner>(*row.result).*part;
            return own ? Value((*own).*member) : Value();
          },
          [part, member](const Value& value, CaseResult& result) {
            auto& own = record_part<Owner>(result).*part;
            if (!own) own.emplace();
            (*own).*member = std::get<double>(value);
          }};
}

/// What the rounds, or an engine, put among a case's observations under this name.
ResultColumn observed(std::string_view name, ColumnType type, std::string_view meaning) {
  return {name, type, meaning, [name](const Row& row) { return field_value(row.result->observations, name); },
          [name](const Value& value, CaseResult& result) { result.observe(std::string(name), value); }};
}

template <class Member>
ResultColumn statistic(std::string_view name, Member Summary::* member, std::string_view meaning) {
  return {name, column_type<Member>(), meaning,
          [member](const Row& row) { return row.summary ? or_empty<double>((*row.summary).*member) : Value(); }};
}

/// Anything else that follows from a row.
template <class Get>
ResultColumn computed(std::string_view name, Get get, std::string_view meaning) {
  using Result = std::invoke_result_t<Get, const Row&>;
  return {name, column_type<Result>(), meaning,
          [get](const Row& row) { return or_empty<Unwrapped<Result>>(get(row)); }};
}

bool if_verbose(std::span<const Row> /*rows*/, bool verbose) { return verbose; }

bool is_expected(const Row& row, std::string_view column) {
  return std::ranges::count(row.result->info.traits.expectations, Metric{column}, &Expectation::metric) != 0;
}

bool any_expects(std::span<const Row> rows, std::string_view column) {
  return std::ranges::any_of(rows, [column](const Row& row) { return is_expected(row, column); });
}

// A collective has three rates that differ by constant factors, so tables show it only one.
bool if_busbw(std::span<const Row> rows, bool /*verbose*/) { return std::ranges::any_of(rows, has_bus_rate); }

bool if_algbw(std::span<const Row> rows, bool verbose) {
  return if_busbw(rows, verbose) && (verbose || any_expects(rows, "algbw_gb_per_s"));
}

bool unless_busbw(std::span<const Row> rows, bool verbose) {
  return verbose || any_expects(rows, kRateMetric.name) ||
         std::ranges::any_of(rows, [](const Row& row) { return row.summary && !has_bus_rate(row); });
}

bool if_bottleneck_matters(std::span<const Row> rows, bool verbose) {
  return verbose || any_expects(rows, kOfBottleneckMetric.name) ||
         std::ranges::none_of(rows, [](const Row& row) { return row.summary && row.summary->of_bound; });
}

bool if_repeated(std::span<const Row> rows, bool /*verbose*/) {
  return std::ranges::any_of(rows, [](const Row& row) { return row.summary && row.summary->processes > 1; });
}

bool if_precision_matters(std::span<const Row> rows, bool verbose) {
  const auto matters = [](const Row& row) { return row.result->info.traits.precision || row.is_noisy(); };
  return verbose || if_repeated(rows, verbose) || std::ranges::any_of(rows, matters);
}

bool if_loaded(std::span<const Row> rows, bool verbose) {
  return verbose || std::ranges::any_of(rows, [](const Row& row) { return row.result->info.traits.has_load; });
}

bool if_tail_matters(const Row& row) {
  return (row.summary && row.summary->has_tail) || is_expected(row, kTailMetric.name);
}

double us_to_seconds(double us) { return us / 1e6; }

/// New columns go at the end, since scripts count the fields of CSV.
std::vector<ResultColumn> make_columns() {
  using enum ColumnType;
  using enum InExpectations::Slower;
  using enum InTables::Style;
  return {
      stored("case_id", &CaseInfo::id, "a name that is readable, unique, and the same in every run of the same sweep")
          .identifying(),
      stored("test", &CaseInfo::test, "the name of its test").identifying(),
      stored("variant", &CaseInfo::variant, "the name of its variant").identifying(),
      stored("from", &CaseInfo::from, "the sources. Several are joined by +, or are a range such as node0..127/gpu0..7")
          .identifying(),
      stored("to", &CaseInfo::to, "the destinations, written in the same way").identifying(),
      stored("ranks", &CaseInfo::ranks, "how many ranks take part in its pattern").identifying(),
      stored("size_bytes", &CaseInfo::size_bytes, "its size").identifying(),
      stored("executor", &CaseInfo::executor, "the executor, or mixed where transfers differ").identifying(),
      stored("engine", &CaseInfo::engine, "the engine, or mixed where transfers differ").identifying(),
      stored("prelaunch", &CaseInfo::prelaunch, "the setting of that name").identifying(),
      stored("multi_signal", &CaseInfo::multi_signal, "the setting of that name").identifying(),
      computed(
          "simulated", [](const Row& row) { return row.simulated; }, "whether the machine is simulated")
          .identifying(),
      computed(
          "status", [](const Row& row) { return name_of(row.result->info.status); },
          "ok, unsupported, invalid (wrong data), timeout or error")
          .identifying(),
      stored("reason", &CaseInfo::reason, "why it is not ok").identifying(),
      computed(
          "validated", [](const Row& row) { return row.result->validated && !row.result->info.partly_validated; },
          "whether its data were checked, and were right"),
      computed(
          "samples", [](const Row& row) { return row.summary ? row.summary->samples : 0; },
          "how many runs were timed, over all rounds"),
      statistic("time_us", &Summary::time_us, "the median time of a run")
          .shown({10})
          .judged({40, rises})
          .exported({"xferlab_case_time_seconds", "The median time of a run.", us_to_seconds}),
      statistic("min_us", &Summary::min_us, "the shortest time").shown({.order = 50, .when = if_verbose}),
      statistic(
          "p99_us", &Summary::p99_us,
          "the 99th percentile of the runs that validation does not disturb. Tables show it from 100 such runs on")
          .shown({.order = 20, .for_row = if_tail_matters})
          .judged({50})
          .exported({"xferlab_case_p99_seconds", "The 99th percentile of that time.", us_to_seconds}),
      stored("submit_us", &CaseResult::submit_us,
             "the median time spent submitting, which is part of time_us unless the case is prelaunched")
          .shown({.order = 60, .when = if_verbose}),
      stored("moved_bytes", &CaseInfo::moved_bytes,
             "the payload, counted once at each destination. An exchange counts both ways, and a read its sources"),
      computed(
          "gb_per_s",
          [](const Row& row) {
            return row.summary && !row.summary->latency_ns ? std::optional(row.summary->gb_per_s) : std::nullopt;
          },
          "moved_bytes over time_us. GB is 10^9 bytes")
          .shown({120, "GB/s", unless_busbw})
          .judged({10, falls})
          .exported({"xferlab_case_bytes_per_second", "Payload over the median time.",
                     [](double rate) { return rate * 1e9; }}),
      statistic("algbw_gb_per_s", &Summary::algbw_gb_per_s, "for a pattern, its size over time_us, as in nccl-tests")
          .shown({130, "algbw", if_algbw})
          .judged({20, falls}),
      statistic("busbw_gb_per_s", &Summary::busbw_gb_per_s,
                "algbw_gb_per_s times (ranks - 1) / ranks. The factor is twice that for all-reduce, and 1 for "
                "broadcast, reduce, ring and p2p")
          .shown({140, "busbw", if_busbw})
          .judged({30, falls}),
      computed(
          "speedup", [](const Row& row) { return row.speedup; },
          "the time of the baseline, which does the same work, over this case's")
          .shown({.order = 160, .is_spare = true})
          .judged({60, falls}),
      stored("mechanism", &CaseResult::mechanism, "what was submitted"),
      stored("pages", &CaseResult::pages, "where host pages landed"),
      computed(
          "note", [](const Row& row) { return fmt::format("{}", fmt::join(texts_of(row.result->info.notes), "; ")); },
          "anything else that the reader of the figures needs"),
      stored("control_us", &CaseResult::phases, &Phases::control_us,
             "with phases: the host's time to build the packets, and to write the ring and the doorbell")
          .shown({70}),
      stored("schedule_us", &CaseResult::phases, &Phases::schedule_us,
             "with phases: the time from the doorbell or the trigger until the engine has the packets")
          .shown({80}),
      stored("copy_us", &CaseResult::phases, &Phases::copy_us, "with phases: the time of the copies").shown({90}),
      stored("sync_us", &CaseResult::phases, &Phases::sync_us, "with phases: the time to get the signal to the host")
          .shown({100}),
      stored("build_us", &CaseResult::phases, &Phases::build_us,
             "with phases: the part of control_us that builds the packets")
          .shown({.order = 110, .when = if_verbose}),
      statistic("round_trip_us", &Summary::round_trip_us, "for ping-pong, time_us over the laps").shown({30}),
      ResultColumn{"expectation", text, "with expect: met or missed",
                   [](const Row& row) {
                     const auto& met = row.result->judgement.met;
                     return met ? Value(std::string(*met ? "met" : "missed")) : Value();
                   },
                   [](const Value& value, CaseResult& result) { result.judgement.met = to_string(value) == "met"; }}
          .shown({380}),
      stored("ratio", &Judgement::ratio, "with --baseline: its time over its time there")
          .shown({390})
          .exported({"xferlab_case_time_ratio", "The case's time over its time before."}),
      stored("ci_low", &Judgement::interval, &Interval::low, "the lower end of the interval of ratio").shown({400}),
      stored("ci_high", &Judgement::interval, &Interval::high, "the upper end of that interval").shown({410}),
      ResultColumn{"verdict", text, "with --baseline: better, worse, same, inconclusive, or why it was not compared",
                   [](const Row& row) {
                     const auto& verdict = row.result->judgement.verdict;
                     return verdict ? Value(name_of(*verdict)) : Value();
                   },
                   [](const Value& value, CaseResult& result) {
                     result.judgement.verdict = keyword_value<Verdict>(to_string(value));
                   }}
          .shown({420}),
      statistic("margin", &Summary::margin,
                "half the 95% interval of time_us, as a fraction of it. Tables show it in per cent")
          .shown({.order = 280, .when = if_precision_matters, .style = percent}),
      computed(
          "cache", [](const Row& row) { return name_of(row.result->info.traits.cache); }, "hot or cold"),
      observed("observed", text, "the hardware that was seen to move the bytes")
          .shown({.order = 300, .when = if_loaded}),
      observed("clock", text, "whose clock took the time, host or gpu"),
      observed("alone_us", number, "with a load: the median time without it").shown({.order = 190, .is_spare = true}),
      observed("transfer_slowdown", number, "with a load: the time beside it over alone_us").shown({200}),
      observed("load_slowdown", number, "with a load: how many times slower it is beside the transfers").shown({210}),
      observed("load_covered", number, "with a load: the share of the runs through which it had work")
          .shown({.order = 310, .when = if_verbose}),
      observed("load_overlap", number, "with a load: the share of its time in which transfers ran")
          .shown({.order = 320, .when = if_verbose}),
      observed("gpu_clock_mhz", count, "the lowest clock that a working GPU was seen to have")
          .shown({.order = 330, .when = if_verbose}),
      observed("memory_clock_mhz", count, "the same for its memory").shown({.order = 340, .when = if_verbose}),
      ResultColumn{"throttled", text, "no, or why a working GPU was throttled",
                   [](const Row& row) {
                     const auto& seen = row.result->throttling;
                     return seen ? Value(seen->occurred() ? seen->causes : "no") : Value();
                   },
                   [](const Value& value, CaseResult& result) {
                     result.throttling = Throttling{to_string(value) == "no" ? "" : to_string(value)};
                   }}
          .shown({.order = 350, .when = if_verbose}),
      observed("power_w", number, "the mean power of the working GPUs").shown({.order = 360, .when = if_verbose}),
      observed("energy_j", number, "their energy for one run").shown({.order = 370, .when = if_verbose}),
      observed("slowest_node", text, "in a cluster, the node that most often finished last").shown({270}),
      observed("page_cache", text, "with a disk: bypassed for direct I/O, or used").shown({240}),
      observed("gpu_path", text, "with a disk and a GPU: direct, staged or unknown").shown({250}),
      observed("flushed", text, "with a disk: yes, or no if written data may still be in a volatile cache")
          .shown({260}),
      computed(
          "processes", [](const Row& row) { return row.summary ? row.summary->processes : 0; },
          "how many processes ran the case")
          .shown({.order = 290, .when = if_repeated}),
      computed(
          "unsteady", [](const Row& row) { return row.unsteady; }, "empty, or in which part the case is slower"),
      stored("bound_us", &Ceiling::bound_us, "the least time that the hardware allows for its work, by any schedule")
          .shown({.order = 170, .when = if_verbose}),
      statistic("of_bound", &Summary::of_bound, "bound_us over time_us")
          .shown({.order = 150, .style = hundredths})
          .judged({90, falls}),
      stored("bottleneck", &Ceiling::bottleneck, "the busiest part under its own schedule")
          .shown({.order = 180, .when = if_verbose}),
      statistic("latency_ns", &Summary::latency_ns, "for pattern latency, the time of one load")
          .shown({40})
          .judged({100, rises}),
      statistic("tokens_per_s", &Summary::tokens_per_s, "with a kv_cache: the tokens whose cache moves in a second")
          .shown({220}),
      statistic("ms_per_request", &Summary::ms_per_request, "with a kv_cache: the time to move one request's cache")
          .shown({230}),
      observed("processor_us", number, "engine staged: the time that its threads together spend in copying, in a run")
          .shown({235}),
      stored("bottleneck_us", &Ceiling::us, "the time that its bottleneck needs at its healthy rate")
          .shown({.order = 175, .when = if_verbose}),
      statistic("of_bottleneck", &Summary::of_bottleneck, "bottleneck_us over time_us")
          .shown({.order = 155, .when = if_bottleneck_matters, .style = hundredths})
          .judged({95, falls}),
  };
}

}  // namespace

bool has_bus_rate(const Row& row) {
  return row.summary && row.summary->busbw_gb_per_s && row.result->info.traits.pattern != Pattern::p2p;
}

std::span<const ResultColumn> all_columns() {
  static const std::vector<ResultColumn> kColumns = make_columns();
  return kColumns;
}

const ResultColumn* find_column(std::string_view name) {
  const auto found = std::ranges::find(all_columns(), name, &ResultColumn::name);
  return found == all_columns().end() ? nullptr : &*found;
}

std::vector<Expectation> all_expectations() {
  std::multimap<int, Metric> metrics{
      {70, kOfPeersMetric}, {80, kGpusMetric}, {93, kOfKnownRateMetric}, {96, kStallShareMetric}};  // no columns
  for (const ResultColumn& column : all_columns()) {
    if (column.expectations.order != 0) metrics.emplace(column.expectations.order, Metric{column.name});
  }
  std::vector<Expectation> expectations;
  for (const auto& [order, metric] : metrics)
    expectations.insert(expectations.end(), {{metric, true}, {metric, false}});
  return expectations;
}

}  // namespace xferlab
