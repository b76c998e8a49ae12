#include "measure/tuner.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "machine/local_machine.hpp"
#include "measure/detours.hpp"
#include "measure/tournament.hpp"
#include "measure/tuned_copy.hpp"
#include "measure/tuning_space.hpp"
#include "parser/assignments.hpp"
#include "parser/expectations.hpp"
#include "parser/keys.hpp"
#include "planner/cases/job_key.hpp"
#include "planner/cases/matrix_sizes.hpp"
#include "planner/planner.hpp"

namespace xferlab::measure {
namespace {

/// Writes --set into a body, so that the tuned description stands alone.
void absorb(const Layer& overrides, Body& body) {
  const auto overridden = [&overrides](const Assignment& own) {
    return parser::find_assignment(overrides, own.key) != nullptr;
  };
  const auto replace = [&](Layer& layer) {
    const Layer expectations = parser::expectations_in(layer);
    std::erase_if(layer, overridden);
    if (!expectations.empty() && overridden(expectations.front()))
      layer = parser::overlay(layer, parser::overlay(expectations, parser::expectations_in(overrides)));
  };
  replace(body.settings);
  for (auto& rule : body.by_size) replace(rule.settings);
  for (auto& transfer : body.transfers) {
    std::erase_if(transfer.settings, [&](const Assignment& own) {
      return overridden(own) && !(transfer.keeps_size && own.key == "size");
    });
  }
}

/// The test with --set written into it, and without its own choices for those keys.
Test without_choices(Test test, const Layer& overrides, const std::set<const Key*>& keys) {
  const auto is_aside = [&keys](const Assignment& own) { return keys.contains(parser::find_key(own.key)); };
  const auto reopen = [&](Body& body) {
    for (SizeRule& rule : body.by_size) std::erase_if(rule.settings, is_aside);
    body.by_size = parser::overlay_rules(body.by_size, {});
    absorb(overrides, body);
  };
  reopen(test.body);
  for (auto& variant : test.variants) reopen(variant.body);
  std::erase_if(test.body.settings,
                [&](const Assignment& own) { return parser::find_key(own.key)->tuned && is_aside(own); });
  test.body.settings = parser::overlay(test.body.settings, overrides);
  planner::drop_replaced_sizes(test);
  return test;
}

bool still_expands(const Test& test, const Topology& topology) {
  try {
    return !planner::expand_cases(test, {}, topology).empty();
  } catch (const InputError&) {
    return false;
  }
}

/// Takes out what is left to choose. `cases` are the test's, as it was given.
Test standalone(const Test& test, const Layer& overrides, std::span<const planner::PlannedCase* const> cases,
                const Topology& topology) {
  if (cases.empty()) return without_choices(test, overrides, {});
  std::set<const Key*> free_keys;
  for (const Key& key : parser::all_keys()) {
    if (std::ranges::all_of(cases,
                            [&key](const planner::PlannedCase* one) { return leaves_the_job(key, one->settings); }))
      free_keys.insert(&key);
  }
  if (Test open = without_choices(test, overrides, free_keys); still_expands(open, topology)) return open;
  // It needs a key to be a test at all, as a collective of one rank needs its library.
  for (const Key* needed : free_keys) {
    std::set<const Key*> others = free_keys;
    others.erase(needed);
    if (Test open = without_choices(test, overrides, others); still_expands(open, topology)) return open;
  }
  return without_choices(test, overrides, {});
}

/// The test with one variant folded into it, and none left.
Test with_variant(Test test, const Variant& variant) {
  if (!variant.body.transfers.empty()) {
    test.body.transfers = variant.body.transfers;
    std::erase_if(test.body.settings, [](const Assignment& own) { return own.key == "pattern"; });
  }
  if (!variant.body.buffers.empty()) test.body.buffers = variant.body.buffers;
  test.body.settings = parser::overlay(test.body.settings, variant.body.settings);
  if (!variant.body.by_size.empty())
    test.body.by_size = parser::keep_expectations(test.body.by_size, variant.body.by_size);
  if (!variant.name.empty()) test.name += "/" + variant.name;  // since the variant of its cases will be a choice
  test.variants.clear();
  test.baseline.reset();
  return test;
}

/// The first case of that variant and size that runs as the description has it; null if none does.
const planner::PlannedCase* as_given(std::span<const planner::PlannedCase* const> cases, const std::string& variant,
                                     Bytes size) {
  const auto found = std::ranges::find_if(cases, [&](const planner::PlannedCase* one) {
    return one->info.variant == variant && one->settings.size == size && one->info.status == Status::ok;
  });
  return found == cases.end() ? nullptr : *found;
}

std::vector<SizeRule> rules_for(const std::vector<TunedSize>& sizes, bool open_ended) {
  std::vector<SizeRule> rules;
  for (std::size_t i = 0; i < sizes.size(); ++i) {
    const bool last = i + 1 == sizes.size();
    if (last || sizes[i + 1].winner.label != sizes[i].winner.label)
      rules.push_back(
          {last && open_ended ? std::nullopt : std::optional(sizes[i].size), parser::layer_of(sizes[i].winner.choice)});
  }
  return rules;
}

void set_sizes(const std::set<Bytes>& sizes, Body& body) {
  body.settings = parser::overlay(body.settings, {parser::assign_each(&Work::size, sizes)});
}

/// Takes out the variants that detours have beaten at every size. Gives whether anything of the test is left.
bool drop_beaten(const std::set<std::string>& beaten, Test& test) {
  std::erase_if(test.variants, [&beaten](const Variant& one) { return beaten.contains(one.name); });
  if (test.baseline && beaten.contains(test.baseline->text)) test.baseline.reset();
  return beaten.empty() || !test.variants.empty();
}

/// A floor rests on measured rates. Just above the winner that is noise, and further above it is no floor.
void hold_floor_below_winner(TunedSize& tuned) {
  if (!tuned.floor || tuned.floor->us <= tuned.winner.time_us) return;
  const bool is_noise = tuned.floor->us < tuned.winner.time_us * (1 + kTieMargin);
  tuned.floor->us = tuned.winner.time_us;
  if (!is_noise) tuned.floor.reset();
}

/// Cutting a buffer into slices may round it down, which must be too little to matter.
bool is_other_job(Bytes rounded, Bytes size) { return rounded < size - size / 1000; }

/// Sets schedules with detours against the winners of one test.
class RouteSearch {
 public:
  RouteSearch(const Test& test, machine::Machine& machine, const StopFlag& stop, std::vector<CaseResult>& failures)
      : test_(&test), machine_(&machine), stop_(&stop), failures_(&failures) {}

  void challenge(TunedSize& tuned, const std::vector<planner::SweepPoint>& points, const ResultObserver& on_result) {
    const planner::SweepPoint& point = points.front();
    const auto is_other = [job = planner::job_key(point, Sameness::work)](const planner::Case& one) {
      return planner::job_key(one, Sameness::work) != job;
    };
    constexpr Bytes kLeastChunk = kMiB;  // below which fixed costs outweigh any link
    const Settings& settings = point.settings;
    const Pattern pattern = settings.collective();
    if (*stop_ || tuned.winner.cases != 1 || std::ranges::any_of(points, is_other) || pattern == Pattern::none ||
        is_pairwise(pattern) || settings.matrix || !tuned.winner.info.is_modelled())
      return;
    const auto goal = planner::goal_of(point);
    if (!goal || goal->in_place || goal->chunk_bytes < kLeastChunk) return;
    const EngineKind engine = tuned.winner.info.traits.engine;
    if (engine && engine->takes_patterns) return;  // it would follow no route of ours
    if (!measured_.contains(engine)) measured_.emplace(engine, measure(point, *goal, engine));
    auto& [rates, test, wins] = measured_.at(engine);
    if (!rates) return;
    tuned.floor = floor_of(*goal, *rates, machine_->topology());
    tuned.floor->us *= static_cast<double>(tuned.winner.info.traits.collectives());
    if (!test) return;

    set_sizes({tuned.size}, test->body);
    auto best =
        Tournament(*test, *machine_, *stop_, *failures_)
            .play(tuned.size, {*test, planner::expand_cases(*test, no_overrides_, machine_->topology())}, on_result);
    if (!best) return;
    for (const auto& [name, effort] : best->efforts) tuned.efforts[name] += effort;
    if (is_other_job(best->winner.info.size_bytes, tuned.winner.info.size_bytes) ||
        best->winner.cost_us() * (1 + kTieMargin) > tuned.winner.cost_us())
      return;
    tuned.runner_up = std::exchange(tuned.winner, wins.emplace_back(std::move(*best)).winner);
    tuned.winner.label = "detours " + tuned.winner.label;
    if (const Bytes size = tuned.winner.info.size_bytes; size != tuned.runner_up->info.size_bytes)
      tuned.winner.info.notes.push_back(fmt::format("its slices round the size down to {} bytes", size));
    tuned.winner.info.notes.push_back(fmt::format(
        "slices of its chunks go by other ranks; --output writes that schedule as the test '{}'", test->name));
    tuned.engine_bests[tuned.winner.info.engine] = tuned.winner;
  }

  /// Those that have won, for the sizes at which they did. Gives those sizes.
  std::set<Bytes> write(std::vector<Test>& tests) {
    std::set<Bytes> all;
    for (auto& [engine, own] : measured_) {
      if (!own.test || own.wins.empty()) continue;
      std::set<Bytes> sizes;
      for (const TunedSize& win : own.wins) sizes.insert(win.size);
      all.insert(sizes.begin(), sizes.end());
      Body& body = tests.emplace_back(std::move(*own.test)).body;
      set_sizes(sizes, body);
      body.by_size = parser::overlay_rules(body.by_size, rules_for(own.wins, true));
    }
    return all;
  }

 private:
  struct Measured {
    std::optional<LinkRates> rates;
    std::optional<Test> test = {};
    std::vector<TunedSize> wins = {};
  };

  Measured measure(const planner::SweepPoint& point, const planner::Goal& goal, EngineKind engine) {
    Measured own{measure_links(point.ranks, engine, *machine_, *stop_, *failures_)};
    const Assignment* algorithm = parser::find_assignment(test_->body.settings, "algorithm");
    const bool is_free = algorithm == nullptr || parser::as_written(*algorithm).is_list();
    auto body = own.rates && is_free ? with_detours(goal, *own.rates) : std::nullopt;
    if (!body) return own;
    body->settings = parser::overlay(test_->body.settings, {parser::assign(&Work::goal, goal.pattern),
                                                            parser::assign(&Work::ranks, {std::nullopt, point.ranks})});
    std::erase_if(body->settings, [](const Assignment& one) { return one.key == "pattern" || one.key == "algorithm"; });
    body->by_size = test_->body.by_size;
    own.test.emplace(*test_).body = std::move(*body);
    own.test->name += "-detours" + (measured_.empty() ? "" : "-" + name_of(engine));
    return own;
  }

  const Test* test_;
  machine::Machine* machine_;
  const StopFlag* stop_;
  std::vector<CaseResult>* failures_;
  Layer no_overrides_;
  std::map<EngineKind, Measured> measured_;
};

}  // namespace

Effort& Effort::operator+=(const Effort& other) {
  timed += other.timed;
  skipped += other.skipped;
  rounds += other.rounds;
  runs += other.runs;
  spent += other.spent;
  running += other.running;
  return *this;
}

Tuning tune(const Description& description, machine::Machine& machine, const StopFlag& stop,
            const ProgressObserver& observer, const ResultObserver& on_result) {
  Tuning tuning;
  tuning.machine = record_machine(machine.topology());
  tuning.copies.simulated = tuning.machine.simulated;
  if (!tuning.machine.simulated) {
    tuning.copies.gpus = machine::gpu_kinds(machine::usual_sources().root);
    tuning.copies.processor = machine::processor_model(machine::usual_sources().root);
  }
  const planner::PlannedRun planned = planner::plan_run(description, machine.topology());
  tuning.skipped = planned.skipped;
  std::map<std::string, std::vector<const planner::PlannedCase*>> cases;  // by test
  std::map<std::pair<std::string, std::string>, std::set<Bytes>> sizes;
  Progress progress;
  for (const auto& one : planned.cases) {
    cases[one.info.test].push_back(&one);
    progress.total += sizes[{one.info.test, one.info.variant}].insert(one.settings.size).second ? 1U : 0U;
  }

  std::vector<Test> routed;
  for (const auto& original : description.tests) {
    Test& test = tuning.description.tests.emplace_back(
        standalone(original, description.overrides, cases[original.name], machine.topology()));
    std::vector<Variant> only{{}};
    std::set<std::string> beaten;
    for (auto& variant : test.variants.empty() ? only : test.variants) {
      const Test subject = with_variant(test, variant);
      Tournament tournament(subject, machine, stop, tuning.failures);
      RouteSearch routes(subject, machine, stop, tuning.failures);
      TunedTest tuned{test.name, variant.name, {}};
      const Layer no_overrides;
      std::map<Bytes, std::vector<planner::SweepPoint>> points;
      if (!sizes[{test.name, variant.name}].empty()) {
        for (auto& point : planner::expand_cases(subject, no_overrides, machine.topology()))
          points[point.settings.size].push_back(std::move(point));
      }
      for (const Bytes size : sizes[{test.name, variant.name}]) {
        const std::string label = fmt::format("{} at {}", test.name, format_size(size));
        if (observer) observer({progress.done++, progress.total, label});
        const planner::PlannedCase* given = as_given(cases[test.name], variant.name, size);
        const TuningSpace space(subject, points.at(size), given);
        if (auto result = stop ? std::nullopt : tournament.play(size, space, on_result)) {
          if (auto copy = given != nullptr ? as_tuned_copy(*given, *result) : std::nullopt)
            tuning.copies.copies.push_back(std::move(*copy));
          tuned.sizes.emplace_back(std::move(*result)).winner.info.test = test.name;
        } else if (const auto& refusal = tournament.refusal(); refusal && !stop) {
          tuning.failures.emplace_back().info = *refusal;
          tuning.failures.back().info.test = test.name;
        }
      }
      std::vector<SizeRule>& rules = (test.variants.empty() ? test.body : variant.body).by_size;
      rules = parser::overlay_rules(subject.body.by_size, rules_for(tuned.sizes, !stop));
      for (TunedSize& one : tuned.sizes) {
        routes.challenge(one, points.at(one.size), on_result);
        hold_floor_below_winner(one);
      }
      if (const std::set<Bytes> lost = routes.write(routed); !lost.empty()) {
        std::set<Bytes> kept = sizes[{test.name, variant.name}];
        std::erase_if(kept, [&lost](Bytes size) { return lost.contains(size); });
        set_sizes(kept, test.variants.empty() ? test.body : variant.body);
        if (kept.empty()) beaten.insert(variant.name);
      }
      if (!tuned.sizes.empty()) tuning.tests.push_back(std::move(tuned));
    }
    if (!drop_beaten(beaten, test)) tuning.description.tests.pop_back();
  }
  std::ranges::move(routed, std::back_inserter(tuning.description.tests));
  tuning.interrupted = stop;
  return tuning;
}

}  // namespace xferlab::measure
