#include "job/fleet.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <thread>
#include <utility>

#include "analysis/fleet.hpp"
#include "cluster/heartbeat.hpp"
#include "parser/document.hpp"
#include "parser/results_reader.hpp"
#include "reporter/formats.hpp"

namespace xferlab {
namespace {

std::string hostname_of(const Results& results) {
  return to_string(field_value(results.machine.environment, "hostname"));
}

/// A simulated machine has no name of its own.
void name_host(Results& results, const std::string& name) {
  if (hostname_of(results).empty()) results.machine.environment.push_back({"hostname", name});
}

/// The same case of every node together, in the order in which the cases first appear.
void sort_by_case(std::vector<CaseResult>& cases) {
  std::map<std::string, std::size_t> tests;
  std::map<std::string, std::size_t> ids;
  std::vector<std::tuple<std::size_t, std::size_t, std::size_t>> order;
  order.reserve(cases.size());
  for (const auto& one : cases) {
    order.emplace_back(tests.try_emplace(one.info.test, tests.size()).first->second,
                       ids.try_emplace(split_node(one.info).second, ids.size()).first->second, order.size());
  }
  std::ranges::sort(order);
  std::vector<CaseResult> unsorted = std::exchange(cases, {});
  for (const auto& [test, id, position] : order) cases.push_back(std::move(unsorted[position]));
}

Results merged(Results all, std::vector<Results> nodes) {
  all.machine = {all.machine.name, false, {}, {}, {}};
  std::map<std::pair<std::string, std::string>, std::size_t> omissions;
  for (std::size_t node = 0; node < nodes.size(); ++node) {
    Results& own = nodes[node];
    add_node(all.machine, own.machine);
    for (auto& one : own.cases)
      label_with_node(all.cases.emplace_back(std::move(one)).info, node_name(node), hostname_of(own));
    for (const auto& [culprit, reason] : own.findings)
      all.findings.push_back({fmt::format("{} ({}), {}", node_name(node), hostname_of(own), culprit), reason});
    for (const auto& [test, reason] : own.skipped) ++omissions[{test, reason}];
    all.interrupted = all.interrupted || own.interrupted;
  }
  all.skipped.clear();
  for (const auto& [omission, count] : omissions)
    all.skipped.push_back(
        {omission.first, fmt::format("{} (on {} of {})", omission.second, count, counted(nodes.size(), "node"))});
  sort_by_case(all.cases);
  return all;
}

/// Nodes send each row as it finishes, as results that are marked interrupted, and in the end all of their results.
class FleetRun {
 public:
  FleetRun(const Job& job, Team& team, StopFlag& stop, const RunOptions& options)
      : job_(&job), team_(&team), stop_(&stop), options_(&options), heartbeat_(team), header_(start_results(job)) {
    prepare_to_send(header_);
    header_.interrupted = true;
    for (const auto& text : team.gather(results_json(header_), kStartUpPatience)) nodes_.push_back(read(text));
    team.broadcast({}, kStartUpPatience);
  }

  std::vector<Results> run() {
    job_->machine->watch_progress([this](Micros within) { guarded([&] { keep_up(within); }); });
    const Guard watching(nullptr, [this](void* /*nothing*/) { job_->machine->watch_progress({}); });
    Results own = run_job(*job_, *stop_, {false, options_->on_progress, [this](const CaseResult& row) { share(row); }});
    prepare_to_send(own);
    guarded([&] { finish(own); });
    if (team_->leads()) nodes_.front() = std::move(own);
    return std::move(nodes_);
  }

 private:
  static Results read(const std::string& text) {
    return read_results(parse_document(make_source("a node's results", text)));
  }

  void prepare_to_send(Results& results) const {
    results.sources.clear();
    name_host(results, team_->hostname());
  }

  template <class Step>
  void guarded(const Step& step) {
    try {
      if (!team_->failed()) step();
    } catch (const std::exception& error) {
      team_->give_up(error);
      *stop_ = true;
    }
  }

  void show(std::size_t node, CaseResult row) const {
    label_with_node(row.info, node_name(node), hostname_of(nodes_[node]));
    if (options_->on_result) options_->on_result(row);
  }

  void share(const CaseResult& row) {
    if (team_->leads()) {
      show(0, row);
      return;
    }
    header_.cases = {row};
    guarded([this] { team_->messenger().send(0, Topic::letter, results_json(header_)); });
  }

  void keep_up(Micros within) {
    if (!heartbeat_.beat(within)) return;
    while (const auto letter = team_->messenger().receive(Topic::letter)) {
      Results results = read(letter->text);
      if (results.interrupted) {
        for (auto& row : results.cases) show(letter->from, nodes_[letter->from].cases.emplace_back(std::move(row)));
        continue;
      }
      nodes_[letter->from] = std::move(results);
      heartbeat_.excuse(letter->from);
    }
    team_->check();
    heartbeat_.require_all_alive();
  }

  void finish(const Results& own) {
    team_->check();
    if (!team_->leads()) team_->messenger().send(0, Topic::letter, results_json(own));
    const auto over = [this] {
      return team_->leads() ? std::ranges::none_of(std::span(nodes_).subspan(1), &Results::interrupted)
                            : team_->dismissed();
    };
    while (!over()) {
      keep_up(heartbeat_.last_promise());
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }
    if (team_->leads()) heartbeat_.beat(kStartUpPatience);  // it has its report to write
  }

  const Job* job_;
  Team* team_;
  StopFlag* stop_;
  const RunOptions* options_;
  Heartbeat heartbeat_;
  Results header_;
  std::vector<Results> nodes_;  // on the leader
};

}  // namespace

Results run_fleet(const Job& job, Team* team, StopFlag& stop, double threshold, const RunOptions& options) {
  if (team != nullptr) team->agree(described_facts(job));
  std::vector<Results> nodes =
      team != nullptr ? FleetRun(job, *team, stop, options).run() : std::vector{run_job(job, stop, options)};
  if (team == nullptr) name_host(nodes.front(), "simulated");
  Results results = merged(start_results(job), std::move(nodes));
  rank_fleet(results, threshold, team != nullptr ? team->lost() : std::set<std::size_t>{});
  return results;
}

}  // namespace xferlab
