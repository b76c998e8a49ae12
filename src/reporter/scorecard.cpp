#include "reporter/scorecard.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "analysis/culprits.hpp"
#include "analysis/fleet.hpp"
#include "reporter/rows.hpp"

namespace xferlab::reporter {
namespace {

using State = Check::State;

std::vector<Field> case_labels(const CaseInfo& info) {
  std::vector<Field> labels{
      {"case_id", std::string(info.own_id())}, {"test", info.test},    {"from", info.from}, {"to", info.to},
      {"size_bytes", info.size_bytes},         {"engine", info.engine}};
  if (info.node) labels.insert(labels.end(), {{"node", info.node->name}, {"hostname", info.node->hostname}});
  return labels;
}

Gauge gauge_of(const ResultColumn& column) { return {std::string(column.gauge.name), std::string(column.gauge.help)}; }

std::string with_link(const CaseInfo& info, const std::string& text) {
  const auto link = analysis::link_of(info);
  return link ? to_string(*link) + ": " + text : text;
}

State state_of(FindingKind kind) { return kind == FindingKind::incomplete ? State::error : State::failure; }

Check finding_check(const Finding& finding) {
  return {"findings", finding.culprit, state_of(finding.kind), finding.reason};
}

void add_omissions(const std::vector<Omission>& omissions, Scorecard& card) {
  for (const auto& omission : omissions)
    card.checks.push_back({"left out", omission.test, State::skipped, omission.reason});
}

/// `fails` says that its status alone fails the run.
Check case_check(const Row& row, bool fails) {
  const CaseInfo& info = row.result->info;
  const Judgement& judgement = row.result->judgement;
  const auto check = [&info](State state, const std::string& text) {
    return Check{info.test, info.id, state, with_link(info, text)};
  };
  const std::string status = name_of(info.status) + ": " + info.reason;
  if (fails) return check(info.status == Status::invalid ? State::failure : State::error, status);
  if (judgement.met == false)
    return check(State::failure, judgement.misses.empty() ? "it misses an expectation" : judgement.misses);
  if (!row.summary) return check(State::skipped, status);
  std::string figures = headline_of(*row.summary);
  if (!judgement.verdict) return check(State::passed, figures);
  figures += fmt::format("; against the baseline it is {}", name_of(*judgement.verdict));
  if (judgement.ratio) figures += fmt::format(", at {:.3f} times its time", *judgement.ratio);
  if (judgement.verdict == Verdict::worse) return check(State::failure, figures);
  if (judgement.verdict == Verdict::inconclusive) return check(State::skipped, figures);
  const bool judged = judgement.met || judgement.verdict == Verdict::same || judgement.verdict == Verdict::better;
  return check(judged ? State::passed : State::skipped, figures);
}

State state_of(analysis::NodeVerdict::State state) {
  using enum analysis::NodeVerdict::State;
  if (state == failed) return State::failure;
  if (state == could_not_run) return State::error;
  return state == undecided ? State::skipped : State::passed;
}

/// One check and a few samples for each node, since a fleet has too many cases to read or to scrape.
void add_nodes(const Results& results, Scorecard& card) {
  Gauge ok{"xferlab_node_ok", "1 if the node passed, and 0 if it failed."};
  Gauge score{"xferlab_node_score_ratio", "The node's rate over the median of the other nodes'."};
  Gauge worst{"xferlab_node_worst_ratio", "The node's rate over the median of the other nodes', on its worst case."};
  for (const auto& verdict : analysis::node_verdicts(results)) {
    const Standing& one = *verdict.standing;
    const State state = state_of(verdict.state);
    card.checks.push_back({"nodes", one.node.label(), state, fmt::format("{}", fmt::join(verdict.reasons, "\n"))});
    const SharedFields labels({{"node", one.node.name}, {"hostname", one.node.hostname}});
    if (state != State::skipped) ok.samples.emplace_back(labels, state == State::passed ? 1 : 0);
    if (one.score) score.samples.emplace_back(labels, one.score.value_or(0));
    if (one.worst) worst.samples.emplace_back(labels, one.worst.value_or(0));
  }
  for (const auto& finding : results.findings) {
    if (finding.node.empty()) card.checks.push_back(finding_check(finding));
  }
  card.gauges = {ok, score, worst};
}

class ChangeScorer {
 public:
  explicit ChangeScorer(Scorecard& card) : card_(&card) {}

  void add(const CaseInfo& info, const analysis::Change& change, analysis::ExitCode code, const std::string& detail) {
    std::string message = name_of(change.verdict);
    if (change.ratio) message += fmt::format(": {:.3f} times the time before", *change.ratio);
    if (change.interval) message += fmt::format(" ({:.3f} to {:.3f})", change.interval->low, change.interval->high);
    if (change.before_us) message += fmt::format("; {} us before", figure_text(*change.before_us));
    if (change.after_us) message += fmt::format("; {} us now", figure_text(*change.after_us));
    for (const auto& more : {detail, change.reason}) message += more.empty() ? "" : "; " + more;
    State state = change.verdict == Verdict::same || change.verdict == Verdict::better ? State::passed : State::skipped;
    if (code != analysis::ExitCode::fine)
      state = code == analysis::ExitCode::could_not_run ? State::error : State::failure;
    card_->checks.push_back({info.test, info.id, state, with_link(info, message)});
    ++counts_[change.verdict];
    std::vector<Field> labels = case_labels(info);
    // The sides can give one id to cases that are no partners.
    if (const std::size_t copy = ++uses_[info.id]; copy > 1) labels.push_back({"copy", copy});
    if (change.ratio) ratio_.samples.emplace_back(labels, *change.ratio);
    if (change.before_us) before_.samples.emplace_back(labels, *change.before_us / 1e6);
    if (change.after_us) after_.samples.emplace_back(labels, *change.after_us / 1e6);
    labels.push_back({"verdict", name_of(change.verdict)});
    verdict_.samples.emplace_back(labels, 1);
  }

  void finish() {
    Gauge rows{"xferlab_rows", "How many rows have the verdict."};
    for (const auto& keyword : keywords(Verdict{}))
      rows.samples.emplace_back(std::vector<Field>{{"verdict", std::string(keyword.word)}}, counts_[keyword.value]);
    card_->gauges = {rows, ratio_, verdict_, before_, after_};
    for (const auto& finding : card_->findings) card_->checks.push_back(finding_check(finding));
  }

 private:
  Scorecard* card_;
  std::map<Verdict, double> counts_;
  std::map<std::string, std::size_t> uses_;
  Gauge ratio_ = gauge_of(*find_column("ratio"));  // a collector drops a gauge whose help differs between files
  Gauge before_{"xferlab_case_time_before_seconds", "The case's time on side A, or before its change."};
  Gauge after_{"xferlab_case_time_after_seconds", "The case's time on side B, or after its change."};
  Gauge verdict_{"xferlab_case_verdict", "1 for the verdict that the case has."};
};

}  // namespace

Scorecard results_scorecard(const Results& results) {
  Scorecard card{"run",
                 analysis::subject_of(results),
                 analysis::outcome_of(results),
                 results.machine.simulated,
                 results.started,
                 results.findings,
                 {},
                 {}};
  if (!results.fleet.empty()) {
    add_nodes(results, card);
    add_omissions(results.skipped, card);
    return card;
  }
  const auto failures = analysis::failures_among(analysis::infos_of(results.cases));
  const std::set failing(failures.begin(), failures.end());
  Gauge ok{"xferlab_case_ok", "1 if the case ran and its data arrived."};
  Gauge met{"xferlab_case_bounds_met", "1 if the case met all of its expectations."};
  std::vector<std::pair<const ResultColumn*, Gauge>> figures;
  for (const ResultColumn& column : all_columns()) {
    if (!column.gauge.name.empty()) figures.emplace_back(&column, gauge_of(column));
  }
  for (const auto& row : analysis::make_rows(results)) {
    const CaseResult& result = *row.result;
    card.checks.push_back(case_check(row, failing.contains(&result.info)));
    const SharedFields labels(case_labels(result.info));
    ok.samples.emplace_back(labels, row.summary ? 1 : 0);
    if (result.judgement.met) met.samples.emplace_back(labels, *result.judgement.met ? 1 : 0);
    for (auto& [column, gauge] : figures) {
      const auto convert = column->gauge.to_base_unit;
      if (const auto value = as_number(column->get(row)))
        gauge.samples.emplace_back(labels, convert != nullptr ? convert(*value) : *value);
    }
  }
  card.gauges = {ok, met};
  for (auto& [column, gauge] : figures) card.gauges.push_back(std::move(gauge));
  for (const auto& finding : results.findings) {
    if (finding.kind != FindingKind::measured) card.checks.push_back(finding_check(finding));
  }
  add_omissions(results.skipped, card);
  if (results.not_judged && results.fleet.empty()) {
    for (const auto& [part, reason] : *results.not_judged)
      card.checks.push_back({"not judged", part, State::skipped, reason});
  }
  return card;
}

Scorecard comparison_scorecard(const analysis::Comparison& comparison) {
  Scorecard card{"compare",
                 comparison.subject,
                 analysis::outcome_of(comparison),
                 comparison.simulated(),
                 {},
                 comparison.findings,
                 {},
                 {}};
  ChangeScorer scorer(card);
  for (const auto& row : comparison.rows)
    scorer.add(row.info(), row, analysis::exit_code_of(row), analysis::contrasts_text(row.contrasts));
  scorer.finish();
  add_omissions(comparison.skipped, card);
  return card;
}

Scorecard trend_scorecard(const analysis::Trend& trend) {
  Scorecard card{"trend",
                 trend.subject,
                 analysis::outcome_of(trend),
                 trend.machine.simulated,
                 trend.runs.back().started,
                 trend.findings,
                 {},
                 {}};
  ChangeScorer scorer(card);
  for (const auto& row : trend.rows)
    scorer.add(row.info, row, analysis::exit_code_of(row), row.since ? "since " + trend.runs[*row.since].name : "");
  scorer.finish();
  return card;
}

std::string draw_scorecard(const Scorecard& card, Format format) {
  return format == Format::junit ? scorecard_as_junit(card) : scorecard_as_prometheus(card);
}

}  // namespace xferlab::reporter
