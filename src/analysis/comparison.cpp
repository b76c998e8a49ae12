#include "analysis/comparison.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <set>

#include "analysis/fleet.hpp"
#include "analysis/reruns.hpp"
#include "analysis/tails.hpp"
#include "parser/keys.hpp"

namespace xferlab::analysis {
namespace {

/// A case over all of a side's files.
struct Series {
  const CaseInfo* info = nullptr;  // a failed one, if any file has that
  std::vector<Rounds> processes;
  Value clock = {};
};

std::vector<Series> gather(const ComparisonSide& side) {
  std::vector<Series> all;
  std::map<std::string, std::size_t> index;
  for (const auto& run : side.runs) {
    for (const auto& result : run.results.cases) {
      const CaseInfo& info = result.info;
      std::string key = info.id + '\n' + partner_key(info);
      for (const auto& field : method_of(info)) key += '\n' + to_string(field.value);
      const auto [entry, fresh] = index.try_emplace(key, all.size());
      Series& series = fresh ? all.emplace_back(Series{&info, {}}) : all[entry->second];
      if (info.status != Status::ok && series.info->status != Status::invalid) series.info = &info;
      std::ranges::copy(by_process(result.rounds), std::back_inserter(series.processes));
      if (result.validated) series.clock = field_value(result.observations, "clock");
      if (series.info->status == Status::ok && !info.stand_in.empty() && info.status == Status::ok) series.info = &info;
    }
  }
  return all;
}

/// Takes out the nodes that the other fleet has neither by name nor by host name.
std::vector<FleetNode> take_lone_nodes(std::vector<Series>& own, const std::vector<Series>& other) {
  std::set<std::string_view> known;
  for (const Series& one : other) {
    if (const auto& node = one.info->node) known.insert({node->name, node->hostname});
  }
  std::vector<FleetNode> lone;
  std::set<std::string_view> seen;
  std::erase_if(own, [&](const Series& one) {
    const auto& node = one.info->node;
    if (known.empty() || !node || known.contains(node->name) || known.contains(node->hostname)) return false;
    if (seen.insert(node->name).second) lone.push_back(*node);
    return one.info->status == Status::ok;  // a failure keeps its row
  });
  return lone;
}

void set_lone_nodes_aside(std::array<std::vector<Series>, 2>& series, Comparison& comparison) {
  const std::vector<Series> all_of_a = series[0];
  comparison.only_in_a = take_lone_nodes(series[0], series[1]);
  comparison.only_in_b = take_lone_nodes(series[1], all_of_a);
  for (const FleetNode& node : comparison.only_in_a)
    comparison.findings.push_back({node.label(), "only A has this host", FindingKind::incomplete, node.name});
  for (const FleetNode& node : comparison.only_in_b)
    comparison.skipped.push_back({node.label(), "only B has this host"});
}

/// Of a log's row: "8 GPUs of 1 node", or "8 to 16 GPUs" where its figures fit several counts.
std::string gpus_text(const CaseInfo& row) {
  if (row.ranks || row.traits.pattern == Pattern::none) return row.from;
  return fmt::format("{} to {} GPUs", to_string(row.column("fewest_ranks")), to_string(row.column("most_ranks")));
}

/// Fills in a row that has no ratio, and says whether it is one.
bool explain_gap(ComparedRow& row, const Series* a, const Series* b, bool beside_log) {
  row.verdict = Verdict::unmatched;
  std::vector<std::string> reasons;
  if (a == nullptr || b == nullptr) {
    const CaseInfo& own = row.info();
    reasons.push_back(fmt::format("only {} has this case", a != nullptr ? "A" : "B"));
    // The names of a log's rows may not say so.
    if (beside_log && own.traits.pattern != Pattern::none)
      reasons.back() += ", with " + (own.ranks ? counted(*own.ranks, "rank") : gpus_text(own));
  }
  for (const auto& [name, series] : {std::pair("A", a), std::pair("B", b)}) {
    if (series == nullptr || series->info->status == Status::ok) continue;
    reasons.push_back(fmt::format("{} is {}: {}", name, name_of(series->info->status), series->info->reason));
    if (series->info->status != Status::unsupported) row.verdict = Verdict::failed;
    if (row.verdict != Verdict::failed) row.verdict = Verdict::unsupported;
  }
  if (reasons.empty() && (a->processes.empty() || b->processes.empty())) {
    row.verdict = Verdict::inconclusive;
    reasons.emplace_back("it was not run");
  }
  row.reason = fmt::format("{}", fmt::join(reasons, "; "));
  return !reasons.empty();
}

/// Whether the keys that were set for one side explain all that the partners differ in.
bool was_asked_for(const CaseInfo& a, const CaseInfo& b, const std::set<std::string>& keys, bool one_description) {
  // Two descriptions may also list other transfers.
  if (!one_description && (a.traits.pattern == Pattern::none || b.traits.pattern == Pattern::none)) return false;
  const bool has_sizes = std::ranges::any_of(std::array{"matrix", "matrix_unit", "transpose", "kv_cache"},
                                             [&keys](const char* key) { return keys.contains(key); });
  const auto is_explained = [&](const Contrast& one) {
    if (one.name == "block_count") return has_sizes || keys.contains("blocks");
    if (one.name == "ranks" && keys.contains("matrix")) return true;
    return keys.contains(one.name) || (has_sizes && one.name == "size");
  };
  const std::vector<Contrast> contrasts = work_contrasts(a, b);
  return !contrasts.empty() && std::ranges::all_of(contrasts, is_explained);
}

bool have_one_description(const ComparisonSide& a, const ComparisonSide& b) {
  const auto& ours = a.runs.front().results.sources;
  const auto& theirs = b.runs.front().results.sources;
  return !ours.empty() && !theirs.empty() && ours.front().text == theirs.front().text;
}

bool may_change_work(std::string_view name) {
  const Key* key = parser::find_key(name);
  return key == nullptr || key->role == Role::work || key->tells_apart(Sameness::work);
}

/// Of two runs of one description: whether nothing but these keys can have changed the work, so that all that follows
/// from them was asked for too.
bool differ_only_by(const std::set<std::string>& keys, const Results& a, const Results& b) {
  const auto other_overrides = [&keys](std::vector<std::string> overrides) {
    std::erase_if(overrides, [&keys](const std::string& one) {
      const std::string name = one.substr(0, one.find_first_of(".="));
      return keys.contains(name) || !may_change_work(name);
    });
    return overrides;
  };
  const auto was_edited = [&b](const auto& ours) {
    return std::ranges::any_of(
        b.sources, [&ours](const auto& theirs) { return ours.name == theirs.name && ours.text != theirs.text; });
  };
  return std::ranges::any_of(keys, may_change_work) && other_overrides(a.overrides) == other_overrides(b.overrides) &&
         std::ranges::none_of(a.sources, was_edited) && origin_of(a.machine) == origin_of(b.machine);
}

void mark_different(const CaseInfo& a, const CaseInfo& b, bool of_logs, ComparedRow& row) {
  row.verdict = Verdict::different;
  if (of_logs) {
    row.reason = "the logs are not of the same work on as many GPUs";
  } else if (!a.effect || !b.effect) {
    row.reason = "results of an earlier release do not show that the work is the same";
  } else {
    row.reason = "they move other bytes, or compute for another time";
  }
  row.reason += "; --by-name judges them anyway";
}

/// A ratio of unlike things is shown, and is no verdict. But B is worse even if a stand-in is why.
void doubt_unlike(const Series& a, const Series& b, ComparedRow& row) {
  std::string why;
  if (a.info->stand_in != b.info->stand_in && (row.verdict != Verdict::worse || b.info->stand_in.empty()))
    why = b.info->stand_in.empty() ? "only A ran with " + a.info->stand_in : "B ran with " + b.info->stand_in;
  if (row.verdict != Verdict::worse && (a.info->partly_validated || b.info->partly_validated))
    why = "only part of the data can be validated, so a copy may have been lost";
  if (!row.contrasts.empty() && !(a.info->is_modelled() && b.info->is_modelled()))
    why = "the simulator has no model of a cost that may decide between these ways";
  const bool was_asked = a.info->traits.clock == ClockChoice::gpu || b.info->traits.clock == ClockChoice::gpu;
  if (was_asked && a.clock != b.clock) why = "one side is timed by the GPU's clock, and the other by the host's";
  if (why.empty()) return;
  row.verdict = Verdict::inconclusive;
  row.reason = why;
}

Comparison start_comparison(const ComparisonSide& a, const ComparisonSide& b, double threshold) {
  Comparison result;
  result.a_label = a.label;
  result.b_label = b.label;
  result.a_machine = a.runs.front().results.machine;
  result.b_machine = b.runs.front().results.machine;
  result.threshold = threshold;
  result.subject = subject_of(std::array{subject_of(a.runs.front().results), subject_of(b.runs.front().results)},
                              fmt::format("{}\n{}\n{}", a.label, b.label, threshold));
  result.differences = environment_differences(a.runs, b.runs);
  if ((a.is_log() && result.a_machine.gpus.empty()) || (b.is_log() && result.b_machine.gpus.empty())) {
    // Without its list of ranks, a log says nothing of its machine.
    std::erase_if(result.differences, [](const EnvironmentDifference& one) { return one.name != "simulated"; });
  } else if (a.is_log() != b.is_log()) {
    // A log says little else of its machine.
    std::erase_if(result.differences, [](const EnvironmentDifference& one) {
      return one.name != "gpu_model" && one.name != "hostname" && one.name != "simulated";
    });
  }
  std::set<std::string> seen;
  for (const auto& [name, side] : {std::pair("A", &a), std::pair("B", &b)}) {
    std::ranges::copy(side->findings, std::back_inserter(result.findings));
    find_gaps(side->runs, result.findings);
    for (const auto& run : side->runs) {
      for (const auto& omission : run.results.skipped) {
        if (seen.insert(omission.test + omission.reason).second)
          result.skipped.push_back({fmt::format("{}: {}", name, omission.test), omission.reason});
      }
    }
  }
  return result;
}

std::string method_text(const std::vector<Evidence>& rows, const Judging& judging) {
  const auto is_repeated = [](const Evidence& row) { return row.before.size() > 1 && row.after.size() > 1; };
  if (judging.interleaved) return "across interleaved rounds";
  if (std::ranges::all_of(rows, is_repeated)) return "across processes";
  const std::string drift = judging.drift ? fmt::format("the simulated drift of {:g}%", *judging.drift * 100)
                                          : fmt::format("{:g}% of drift", kAssumedDrift * 100);
  const bool by_host = !judging.drift && std::ranges::any_of(rows, &Evidence::copied_by_host);
  return fmt::format("across rounds where a side has one process, allowing for {} between processes{}", drift,
                     by_host ? fmt::format(", or {:g}% where the host copies", kAssumedHostDrift * 100) : "");
}

/// "all-gather on 8 GPUs at 1MiB in 42.4 us, 2MiB in 45.1 us"
std::string times_text(const std::vector<const Series*>& rows) {
  constexpr std::size_t kMostRows = 64;
  std::vector<std::string> texts;
  std::string last_table;
  for (const Series* row : rows) {
    const CaseInfo& info = *row->info;
    const std::string table =
        fmt::format("{}{}{} on {} at ", info.test, info.variant.empty() ? "" : "/", info.variant, gpus_text(info));
    texts.push_back((table == last_table ? "" : table) + format_size(info.size_bytes));
    if (!row->processes.empty()) texts.back() += fmt::format(" in {:.2f} us", typical_time(row->processes));
    last_table = table;
  }
  return first_few(texts, kMostRows);
}

/// A log sweeps sizes of its own, so its rows that no case has are only listed with their times. They stay if they
/// report wrong values, or if their times are all that there is to show.
std::vector<Pair> pairs_beside_log(const LogRules& rules, const std::vector<Series>& series, LogRules::Rows log,
                                   LogRules::Rows cases, bool log_is_a, Comparison& comparison) {
  const std::vector<Pair> found = rules.pair_with_log(log, cases);
  const bool any_pair = std::ranges::any_of(found, [](const Pair& pair) { return pair.a && pair.b; });
  std::vector<Pair> pairs;
  std::vector<const Series*> alone;
  for (const auto& [row, own] : found) {
    if (row && !own && any_pair && log[*row]->status == Status::ok) {
      alone.push_back(&series[*row]);
    } else {
      pairs.push_back(log_is_a ? Pair{row, own} : Pair{own, row});
    }
  }
  if (alone.empty()) return pairs;
  const std::string reason = fmt::format("no case has the collective, ranks and size of {} of the log: {}",
                                         counted(alone.size(), "row"), times_text(alone));
  comparison.skipped.push_back({log_is_a ? "A" : "B", reason});
  return pairs;
}

std::vector<Pair> pair_sides(const ComparisonSide& a, const ComparisonSide& b,
                             const std::array<std::vector<Series>, 2>& series, Comparison& comparison) {
  std::array<std::vector<const CaseInfo*>, 2> infos;
  for (std::size_t side = 0; side < 2; ++side) {
    for (const auto& one : series.at(side)) infos.at(side).push_back(one.info);
  }
  if (a.log == b.log) return (a.is_log() ? a.log->pair_logs : pair_configs)(infos[0], infos[1]);
  if (a.is_log() && b.is_log()) {
    throw InputError(
        fmt::format("{} is a log of {} and {} of {}, which time different things; compare each with "
                    "xferlab's results",
                    a.label, a.log->tool, b.label, b.log->tool));
  }
  return a.is_log() ? pairs_beside_log(*a.log, series[0], infos[0], infos[1], true, comparison)
                    : pairs_beside_log(*b.log, series[1], infos[1], infos[0], false, comparison);
}

/// Joins the rows of two logs that are left with one name and size. Gives those of A, whose partners do other work.
std::set<std::size_t> join_namesakes(const std::array<std::vector<Series>, 2>& series, std::vector<Pair>& pairs) {
  std::set<std::size_t> joined;
  for (const bool by_variant : {true, false}) {
    std::map<std::tuple<std::string, Bytes, std::string>, std::array<std::vector<Pair*>, 2>> groups;
    for (Pair& pair : pairs) {
      if (pair.a.has_value() == pair.b.has_value()) continue;
      const std::size_t side = pair.a ? 0 : 1;
      const CaseInfo& row = *series.at(side)[pair.a.value_or(pair.b.value_or(0))].info;
      groups[{row.test, row.size_bytes, by_variant ? row.variant : ""}].at(side).push_back(&pair);
    }
    for (const auto& [name, rows] : groups) {
      if (rows[0].size() != 1 || rows[1].size() != 1) continue;
      std::swap(rows[0].front()->b, rows[1].front()->b);
      joined.insert(rows[0].front()->a.value_or(0));
    }
  }
  std::erase_if(pairs, [](const Pair& pair) { return !pair.a && !pair.b; });
  return joined;
}

void judge_beside_log(const LogRules& rules, bool log_is_a, const std::vector<Pair>& pairs, Comparison& comparison) {
  std::map<std::optional<std::size_t>, std::vector<LogRules::Partner>> partners;  // by the row of the log
  for (std::size_t i = 0; i < pairs.size(); ++i) {
    ComparedRow& row = comparison.rows[i];
    if (!row.a || !row.b) continue;
    if (row.ratio) {
      const CaseInfo& logged = log_is_a ? *row.a : *row.b;
      const CaseInfo& own = log_is_a ? *row.b : *row.a;
      rules.allow_for_log(logged, own, comparison.threshold, row);
      partners[log_is_a ? pairs[i].a : pairs[i].b].push_back({&logged, &own, &row});
    }
    // A row goes by A's names, and several cases may share one row of the log.
    if (log_is_a) std::tie(row.a->id, row.a->test, row.a->variant) = std::tie(row.b->id, row.b->test, row.b->variant);
  }
  for (const auto& entry : partners) {
    if (rules.weigh_partners != nullptr) rules.weigh_partners(entry.second);
  }
  if (rules.other_clock_us == 0) return;
  comparison.method = fmt::format(
      "at least {:.0f}% and {:g} us wide each way, since {} is a log of {}, which is one observation by another clock",
      100 * (rules.one_observation - 1), rules.other_clock_us, log_is_a ? "A" : "B", rules.tool);
}

ComparedRow start_row(const Series* a, const Series* b) {
  const auto time_of = [](const Series* one) {
    const bool ran = one != nullptr && one->info->status == Status::ok && !one->processes.empty();
    return ran ? std::optional(typical_time(one->processes)) : std::nullopt;
  };
  ComparedRow row;
  if (a != nullptr) row.a = *a->info;
  if (b != nullptr) row.b = *b->info;
  if (a != nullptr && b != nullptr) row.contrasts = all_contrasts(*a->info, *b->info);
  row.before_us = time_of(a);
  row.after_us = time_of(b);
  return row;
}

}  // namespace

Comparison compare(const ComparisonSide& a, const ComparisonSide& b, double threshold, bool interleaved,
                   const AcceptedWork& accepted) {
  if (const auto repeated = a.is_log() ? std::nullopt : repeated_for_fleet(a, b))
    return compare(*repeated, b, threshold, interleaved, accepted);
  Comparison result = start_comparison(a, b, threshold);
  std::array<std::vector<Series>, 2> series{gather(a), gather(b)};
  set_lone_nodes_aside(series, result);
  const LogRules* log = a.is_log() ? a.log : b.log;
  const bool one_log = a.log != b.log;
  const bool one_description = have_one_description(a, b);
  const bool all_accepted = accepted.any || (one_description && differ_only_by(accepted.keys, a.runs.front().results,
                                                                               b.runs.front().results));
  const auto is_judged = [&](const CaseInfo& ours, const CaseInfo& theirs, bool by_name_only) {
    if (log != nullptr) return accepted.any || !by_name_only;
    return all_accepted || do_same_work(ours, theirs) || was_asked_for(ours, theirs, accepted.keys, one_description);
  };
  std::vector<Pair> pairs = pair_sides(a, b, series, result);
  const auto namesakes = log != nullptr && !one_log ? join_namesakes(series, pairs) : std::set<std::size_t>();
  std::vector<std::size_t> measured;
  std::vector<Evidence> evidence;
  std::vector<std::pair<const Series*, const Series*>> sides;
  for (const Pair& pair : pairs) {
    const Series* left = pair.a ? &series[0][*pair.a] : nullptr;
    const Series* right = pair.b ? &series[1][*pair.b] : nullptr;
    ComparedRow& row = result.rows.emplace_back(start_row(left, right));
    // A log does not say what these were.
    if (log != nullptr)
      std::erase_if(row.contrasts,
                    [](const Contrast& one) { return one.name == "prelaunch" || one.name == "multi_signal"; });
    if (explain_gap(row, left, right, log != nullptr)) continue;
    const bool by_name_only = namesakes.contains(pair.a.value_or(0));
    if (by_name_only && gpus_text(*left->info) != gpus_text(*right->info))
      row.contrasts.insert(row.contrasts.begin(), {"ranks", gpus_text(*left->info), gpus_text(*right->info)});
    if (!is_judged(*left->info, *right->info, by_name_only)) {
      mark_different(*left->info, *right->info, log != nullptr, row);
      continue;
    }
    measured.push_back(result.rows.size() - 1);
    evidence.push_back({left->processes, right->processes,
                        left->info->traits.is_copied_by_host() || right->info->traits.is_copied_by_host()});
    sides.emplace_back(left, right);
  }
  const auto a_drift = known_drift(a.runs);
  const auto b_drift = known_drift(b.runs);
  const Judging judging{threshold, interleaved, a_drift && b_drift ? std::max(a_drift, b_drift) : std::nullopt,
                        log != nullptr};
  result.method = method_text(evidence, judging);
  if (log != nullptr) result.method += fmt::format("; each log of {} is one observation", log->tool);
  std::vector<Change> changes = judge_changes(evidence, judging);
  judge_tails(evidence, judging, changes);
  for (std::size_t i = 0; i < measured.size(); ++i) {
    static_cast<Change&>(result.rows[measured[i]]) = std::move(changes[i]);
    if (!one_log) doubt_unlike(*sides[i].first, *sides[i].second, result.rows[measured[i]]);
  }
  if (log != nullptr && one_log) judge_beside_log(*log, a.is_log(), pairs, result);
  return result;
}

void add_missed_expectations(const std::string& name, const Results& run, Comparison& comparison) {
  for (const auto& finding : run.findings) {
    if (finding.culprit != kWholeRun)
      comparison.findings.push_back({name + ", " + finding.culprit, finding.reason, finding.kind});
  }
}

std::vector<Finding> own_findings(const Results& results) {
  const auto is_worse = [](const CaseResult& one) { return one.judgement.verdict == Verdict::worse; };
  const auto has_missed = [](const CaseResult& one) { return one.judgement.met == false; };
  const bool only_worse =
      std::ranges::any_of(results.cases, is_worse) && std::ranges::none_of(results.cases, has_missed);
  std::vector<Finding> findings = results.findings;
  std::erase_if(findings, [only_worse](const Finding& one) {
    return one.culprit == kStrict || one.kind == FindingKind::incomplete ||
           (one.kind == FindingKind::measured && only_worse);
  });
  return findings;
}

void record_baseline(const Comparison& comparison, Results& results) {
  using enum FindingKind;
  std::map<std::string_view, CaseResult*> by_id;
  for (auto& result : results.cases) by_id[result.info.id] = &result;
  std::vector<Finding>& findings = results.findings;
  for (const auto& row : comparison.rows) {
    if (row.verdict == Verdict::different) {
      const std::string how = row.contrasts.empty() ? "" : " (" + contrasts_text(row.contrasts) + ")";
      findings.push_back({row.info().id, "in the baseline, but now it does other work" + how, incomplete});
    } else if (row.a && row.a->status == Status::ok && !row.ratio) {
      findings.push_back({row.a->id, "in the baseline, but not measured now", incomplete});
    }
    if (row.a && row.a->status != Status::ok && row.a->status != Status::unsupported)
      findings.push_back(
          {row.a->id, "it failed in the baseline, so it cannot be compared: " + row.a->reason, incomplete});
    if (!row.b) continue;
    Judgement& judgement = by_id.at(row.b->id)->judgement;
    if (judgement.ratio > row.ratio && row.verdict != Verdict::worse) continue;  // of several partners, the hardest
    judgement.verdict = row.verdict;
    judgement.ratio = row.ratio;
    judgement.interval = row.interval;
    if (row.verdict == Verdict::inconclusive) by_id.at(row.b->id)->info.notes.push_back(row.reason);
    if (row.verdict != Verdict::worse) continue;
    const Interval interval = row.interval.value_or(Interval{});
    findings.push_back(
        {row.b->id,
         fmt::format("{} -> {} takes {:.3f} times the baseline's time ({:.3f} to {:.3f}){}", row.b->from, row.b->to,
                     row.ratio.value_or(0), interval.low, interval.high, row.reason.empty() ? "" : "; " + row.reason),
         measured, row.b->node ? row.b->node->name : ""});
  }
  if (std::ranges::none_of(comparison.rows, [](const ComparedRow& row) { return row.ratio.has_value(); }))
    findings.push_back({comparison.a_label, "no case of this run could be compared with it", incomplete});
  std::ranges::copy_if(comparison.findings, std::back_inserter(findings),
                       [&](const Finding& finding) { return finding.culprit != comparison.b_label; });
  results.remarks.push_back(fmt::format("The baseline is {}{}; intervals are taken {}.", comparison.a_label,
                                        comparison.a_machine.simulated ? ", which is SIMULATED" : "",
                                        comparison.method));
  for (const auto& [name, before, now] : comparison.differences)
    results.remarks.push_back(fmt::format("Since the baseline, {} changed from {} to {}", name, before, now));
}

}  // namespace xferlab::analysis
