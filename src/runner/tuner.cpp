#include "runner/tuner.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "analysis/statistics.hpp"
#include "parser/bounds.hpp"
#include "parser/keys.hpp"
#include "planner/planner.hpp"
#include "runner/tuning_space.hpp"

namespace xferlab {
namespace {

/// Equal for plans that do the same under different names, such as one copy as `parallel` and as `b2b`.
std::string shape_of(const Plan& plan) {
  std::string shape =
      fmt::format("{} {} {}", plan.knobs.threads.value_or(0), plan.knobs.unroll.value_or(0), name_of(plan.knobs.hints));
  for (const auto& queue : plan.queues) {
    shape += fmt::format("\n{} {} {} {} {} {}:", queue.one_by_one, to_string(queue.device), name_of(queue.engine),
                         queue.engine_id.value_or(0), queue.workers.value_or(0), name_of(queue.sync));
    for (const auto& command : queue.commands)
      shape += fmt::format(" {}{}/{}", name_of(command.op), command.to.size(), command.signal);
  }
  return shape;
}

/// A transfer's own engine or executor wins over a choice, whose label would then claim what did not run.
void note_own_choices(Score& score) {
  CaseInfo& info = score.info;
  const auto engine = keyword_value<EngineKind>(find_assignment(score.choice, "engine")->value.text);
  const auto executor = keyword_value<ExecutorKind>(find_assignment(score.choice, "executor")->value.text);
  if ((engine == EngineKind::automatic || engine == keyword_value<EngineKind>(info.engine)) &&
      executor == keyword_value<ExecutorKind>(info.executor))
    return;
  info.notes.push_back(
      fmt::format("this ran with executor {} on engine {}; transfers keep their own", info.executor, info.engine));
}

struct Entrant {
  Score score;
  Plan plan;  // of its first case
};

/// Tunes one test, or one of its variants, size by size.
class Tournament {
 public:
  Tournament(Test test, Layer pinned, Machine& machine, const StopFlag& stop, Tuning& tuning)
      : test_(std::move(test)), pinned_(std::move(pinned)), machine_(&machine), stop_(&stop), tuning_(&tuning) {}

  std::optional<TunedSize> play(Bytes size, const ResultObserver& on_finalist) {
    refusal_.reset();
    const Topology& topology = machine_->topology();
    const std::vector<Entrant> field = race(size, base_choices(topology, pinned_), {});
    if (field.empty()) return std::nullopt;

    // The leaders run again beside their knobs, which also undoes the luck that may have made them leaders.
    std::vector<Layer> finalists;
    std::vector<Layer> knobs;
    std::set<std::string> families;
    for (const auto& entrant : field) {
      constexpr std::size_t kLeaders = 3;
      if (families.size() == kLeaders || !families.insert(family_of(entrant.score)).second) continue;
      finalists.push_back(entrant.score.choice);
      for (auto& choice : knob_choices(entrant.score.choice, entrant.plan, topology, pinned_))
        knobs.push_back(std::move(choice));
    }
    if (last_winner_) finalists.insert(finalists.begin(), *last_winner_);
    finalists.insert(finalists.end(), knobs.begin(), knobs.end());
    const std::vector<Entrant> final = race(size, finalists, on_finalist);
    if (final.empty()) return std::nullopt;

    TunedSize result{size, pick_winner(final, field.front().score.choice.size()), std::nullopt, {}};
    last_winner_ = result.winner.choice;
    const auto rival = std::ranges::find_if(
        final, [&](const Entrant& entrant) { return family_of(entrant.score) != family_of(result.winner); });
    if (rival != final.end()) result.runner_up = rival->score;
    for (const auto& entrant : field) result.field.push_back(entrant.score);
    return result;
  }

  /// Why the plainest choice could not run.
  [[nodiscard]] const std::optional<CaseInfo>& refusal() const { return refusal_; }

 private:
  static std::string family_of(const Score& score) { return score.info.executor + " " + score.info.engine; }

  [[nodiscard]] Score pick_winner(const std::vector<Entrant>& final, std::size_t keys_in_base) const {
    const auto handicapped = [keys_in_base](const Entrant& entrant) {
      return entrant.score.time_us * (entrant.score.choice.size() > keys_in_base ? 1 + kKnobMargin : 1);
    };
    const Entrant& best = *std::ranges::min_element(final, {}, handicapped);
    for (const auto& entrant : final) {
      const bool holds = last_winner_ && entrant.score.label == choice_label(*last_winner_);
      if (holds && entrant.score.time_us <= best.score.time_us * (1 + kTieMargin)) return entrant.score;
    }
    return best.score;
  }

  /// The cases of those choices that can run as many cases as any, without repeats of one plan.
  std::vector<PlannedCase> plan_choices(Bytes size, const std::vector<Layer>& choices) {
    Description description;
    Test& test = description.tests.emplace_back(test_);
    test.body.settings =
        overlay(test.body.settings, {{"size", Node::scalar(std::to_string(size))}, {"fit", Node::scalar("false")}});
    for (const auto& choice : choices) {
      const std::string label = choice_label(choice);
      if (std::ranges::find(test.variants, label, &Variant::name) == test.variants.end())
        test.variants.push_back({label, {choice, {}, {}, {}}});
    }
    std::vector<PlannedCase> cases = plan_run(description, machine_->topology()).cases;
    std::map<std::string, std::pair<std::size_t, std::string>> shapes;
    std::size_t most = 0;
    for (const auto& planned : cases) {
      if (planned.info.status != Status::ok) {
        if (!refusal_) refusal_ = planned.info;
        continue;
      }
      auto& [count, shape] = shapes[planned.info.variant];
      most = std::max(most, ++count);
      shape += shape_of(planned.plan);
    }
    std::set<std::string> seen;
    std::set<std::string> kept;
    for (const auto& variant : test.variants) {
      if (shapes[variant.name].first == most && seen.insert(shapes[variant.name].second).second)
        kept.insert(variant.name);
    }
    std::erase_if(cases, [&](const PlannedCase& planned) {
      return planned.info.status != Status::ok || !kept.contains(planned.info.variant);
    });
    return cases;
  }

  /// Fastest first. A choice that failed anywhere is out.
  std::vector<Entrant> race(Bytes size, const std::vector<Layer>& choices, const ResultObserver& on_result) {
    const std::vector<PlannedCase> cases = plan_choices(size, choices);
    Runner runner(*machine_, *stop_);
    runner.on_result(on_result);
    const std::vector<CaseResult> results = runner.run(cases);
    std::vector<Entrant> entrants;
    if (*stop_) return entrants;
    if (Team* team = machine_->team()) team->check();
    std::map<std::string, std::vector<std::size_t>> by_label;
    for (std::size_t i = 0; i < results.size(); ++i) by_label[results[i].info.variant].push_back(i);
    for (const auto& choice : choices) {
      const auto own = by_label.extract(choice_label(choice));
      if (!own) continue;
      const std::size_t first = own.mapped().front();
      Score score{choice, own.key(), results[first].info, 1, 1};
      note_own_choices(score);
      score.cases = own.mapped().size();
      if (score.cases > 1)
        score.info.notes.push_back(fmt::format("figures are geometric means over {} cases", score.cases));
      const double share = 1 / static_cast<double>(score.cases);
      for (const std::size_t i : own.mapped()) {
        const Summary summary = summarise(results[i]).value_or(Summary{});
        if (!results[i].validated && results[i].info.status != Status::unsupported)
          tuning_->failures.push_back(results[i]);
        score.time_us *= std::pow(summary.time_us, share);
        score.gb_per_s *= std::pow(summary.gb_per_s, share);
      }
      if (score.time_us > 0) entrants.push_back({std::move(score), cases[first].plan});
    }
    std::ranges::stable_sort(entrants, {}, [](const Entrant& entrant) { return entrant.score.time_us; });
    return entrants;
  }

  Test test_;
  Layer pinned_;
  Machine* machine_;
  const StopFlag* stop_;
  Tuning* tuning_;
  std::optional<Layer> last_winner_;
  std::optional<CaseInfo> refusal_;
};

/// Writes --set into a body, so that the tuned description stands alone.
void absorb(const Layer& overrides, Body& body) {
  const auto overridden = [&overrides](const Assignment& own) {
    return find_assignment(overrides, own.key) != nullptr;
  };
  const auto replace = [&](Layer& layer) {
    const Layer bounds = bounds_in(layer);
    std::erase_if(layer, overridden);
    if (!bounds.empty() && overridden(bounds.front())) layer = overlay(layer, overlay(bounds, bounds_in(overrides)));
  };
  replace(body.settings);
  body.by_size = keep_bounds(body.by_size, {});
  for (auto& rule : body.by_size) replace(rule.settings);
  for (auto& transfer : body.transfers) {
    std::erase_if(transfer.settings, [&](const Assignment& own) {
      return overridden(own) && !(transfer.keeps_size && own.key == "size");
    });
  }
}

Test standalone(Test test, const Layer& overrides) {
  absorb(overrides, test.body);
  for (auto& variant : test.variants) absorb(overrides, variant.body);
  std::erase_if(test.body.settings, [](const Assignment& own) { return is_tuned_key(own.key); });
  test.body.settings = overlay(test.body.settings, overrides);
  return test;
}

/// The test with one variant folded into it, and none left.
Test with_variant(Test test, const Variant& variant) {
  if (!variant.body.transfers.empty()) {
    test.body.transfers = variant.body.transfers;
    std::erase_if(test.body.settings, [](const Assignment& own) { return own.key == "pattern"; });
  }
  if (!variant.body.buffers.empty()) test.body.buffers = variant.body.buffers;
  test.body.settings = overlay(test.body.settings, variant.body.settings);
  test.variants.clear();
  test.baseline.reset();
  return test;
}

/// The variant of a choice's case is the choice, so the user's own goes beside the test's name.
void label_with_variant(CaseInfo& info, const std::string& variant) {
  info.id.insert(info.test.size(), "/" + variant);
  if (!info.baseline.empty()) info.baseline.insert(info.test.size(), "/" + variant);
  info.test += "/" + variant;
}

std::vector<SizeRule> rules_for(const std::vector<TunedSize>& sizes, bool open_ended) {
  std::vector<SizeRule> rules;
  for (std::size_t i = 0; i < sizes.size(); ++i) {
    const bool last = i + 1 == sizes.size();
    if (last || sizes[i + 1].winner.label != sizes[i].winner.label)
      rules.push_back({last && open_ended ? std::nullopt : std::optional(sizes[i].size), sizes[i].winner.choice});
  }
  return rules;
}

}  // namespace

Tuning tune(const Description& description, Machine& machine, const StopFlag& stop, const ProgressObserver& observer,
            const ResultObserver& on_result) {
  Tuning tuning;
  tuning.machine = record_machine(machine.topology());
  const PlannedRun planned = plan_run(description, machine.topology());
  tuning.skipped = planned.skipped;
  std::map<std::pair<std::string, std::string>, std::set<Bytes>> sizes;
  Progress progress;
  for (const auto& one : planned.cases)
    progress.total += sizes[{one.info.test, one.info.variant}].insert(one.settings.size).second ? 1U : 0U;

  for (const auto& original : description.tests) {
    Test& test = tuning.description.tests.emplace_back(standalone(original, description.overrides));
    std::vector<Variant> only{{}};
    for (auto& variant : test.variants.empty() ? only : test.variants) {
      const Test subject = with_variant(test, variant);
      Tournament tournament(subject, subject.body.settings, machine, stop, tuning);
      TunedTest tuned{test.name, variant.name, {}};
      const auto on_finalist = [&](CaseResult row) {
        if (!variant.name.empty()) label_with_variant(row.info, variant.name);
        on_result(row);
      };
      for (const Bytes size : sizes[{test.name, variant.name}]) {
        const std::string label = fmt::format("{} at {}", test.name, format_size(size));
        if (observer) observer({progress.done++, progress.total, label});
        if (auto result = stop ? std::nullopt : tournament.play(size, on_finalist)) {
          tuned.sizes.push_back(std::move(*result));
        } else if (const auto& refusal = tournament.refusal(); refusal && !stop) {
          tuning.failures.emplace_back().info = *refusal;
        }
      }
      std::vector<SizeRule>& rules = (test.variants.empty() ? test.body : variant.body).by_size;
      rules = keep_bounds(rules, rules_for(tuned.sizes, !stop));
      if (!tuned.sizes.empty()) tuning.tests.push_back(std::move(tuned));
    }
  }
  tuning.interrupted = stop;
  return tuning;
}

}  // namespace xferlab
