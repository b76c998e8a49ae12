#include "runner/tuner.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include <fmt/ranges.h>
#include "analysis/statistics.hpp"
#include "parser/bounds.hpp"
#include "parser/keys.hpp"
#include "planner/planner.hpp"
#include "runner/tuning_space.hpp"

namespace xferlab {
namespace {

/// Equal for plans that do the same under different names, such as one copy as `parallel` and as `b2b`.
std::string shape_of(const PlannedCase& planned) {
  std::string shape;
  for (const Key& key : all_keys()) {
    if (key.owner) shape += to_string(key.show(planned.settings)) + ' ';
  }
  for (const auto& queue : planned.program().queues) {
    shape += fmt::format("\n{} {} {} {} {} {}:", queue.one_by_one, to_string(queue.device), name_of(queue.engine),
                         queue.engine_id.value_or(0), queue.workers.value_or(0), name_of(queue.sync));
    shape += fmt::format("{} {}", fmt::join(queue.channel_engines, ","), queue.far.value_or(FarEnd{}).nic);
    for (const auto& command : queue.commands) {
      shape += fmt::format(" {}{}/{}", name_of(command.op), command.to.size(), command.signal);
      if (!command.to.empty()) shape += to_string(planned.program().place_of(command.to.front()));
    }
  }
  return shape;
}

/// A transfer's own engine or executor wins over a choice, whose label would then claim what did not run.
void note_own_choices(Score& score) {
  CaseInfo& info = score.info;
  const Settings& asked = score.choice.values;
  if ((!asked.engine || name_of(asked.engine) == info.engine) &&
      (asked.executor.kind == ExecutorKind::automatic || name_of(asked.executor.kind) == info.executor))
    return;
  info.notes.push_back(
      fmt::format("this ran with executor {} on engine {}; transfers keep their own", info.executor, info.engine));
}

struct Entrant {
  Score score;
  PlannedCase first;
};

/// Tunes one test, or one of its variants, size by size.
class Tournament {
 public:
  Tournament(const Test& test, Machine& machine, const StopFlag& stop, Tuning& tuning)
      : test_(&test), machine_(&machine), stop_(&stop), tuning_(&tuning) {}

  std::optional<TunedSize> play(Bytes size, const TuningSpace& space, const ResultObserver& on_finalist) {
    refusal_.reset();
    const Topology& topology = machine_->topology();
    const std::vector<Entrant> field = race(space, space.base_choices(topology), {});
    if (field.empty()) return std::nullopt;

    // The leaders run again beside their knobs, which also undoes the luck that may have made them leaders.
    std::vector<Amendment> finalists;
    std::vector<Amendment> knobs;
    std::set<std::string> families;
    for (const auto& entrant : field) {
      constexpr std::size_t kLeaders = 3;
      if (families.size() == kLeaders || !families.insert(family_of(entrant.score)).second) continue;
      finalists.push_back(entrant.score.choice);
      for (auto& choice : space.refinements(entrant.score.choice, entrant.first, topology))
        knobs.push_back(std::move(choice));
    }
    if (last_winner_) finalists.insert(finalists.begin(), *last_winner_);
    finalists.insert(finalists.end(), knobs.begin(), knobs.end());
    const std::vector<Entrant> final = race(space, finalists, on_finalist);
    if (final.empty()) return std::nullopt;

    TunedSize result{size, pick_winner(final, field.front().score.choice.keys.size()), std::nullopt, {}};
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
      return entrant.score.time_us * (entrant.score.choice.keys.size() > keys_in_base ? 1 + kKnobMargin : 1);
    };
    const Entrant& best = *std::ranges::min_element(final, {}, handicapped);
    for (const auto& entrant : final) {
      const bool holds = last_winner_ && entrant.score.label == choice_label(*last_winner_);
      if (holds && entrant.score.time_us <= best.score.time_us * (1 + kTieMargin)) return entrant.score;
    }
    return best.score;
  }

  /// The cases of those choices that can run as many cases as any, without repeats of one plan.
  std::vector<PlannedCase> plan_choices(const TuningSpace& space, std::vector<Amendment> choices) {
    std::set<std::string> labels;
    std::erase_if(choices, [&labels](const Amendment& choice) { return !labels.insert(choice_label(choice)).second; });
    std::vector<PlannedCase> cases = plan_points(*test_, space.points(choices), machine_->topology());
    std::map<std::string, std::pair<std::size_t, std::string>> shapes;
    std::size_t most = 0;
    for (const auto& planned : cases) {
      if (planned.info.status != Status::ok) {
        if (!refusal_) refusal_ = planned.info;
        continue;
      }
      auto& [count, shape] = shapes[planned.info.variant];
      most = std::max(most, ++count);
      shape += shape_of(planned);
    }
    std::set<std::string> seen;
    std::set<std::string> kept;
    for (const auto& choice : choices) {
      const auto& [count, shape] = shapes[choice_label(choice)];
      if (count == most && seen.insert(shape).second) kept.insert(choice_label(choice));
    }
    std::erase_if(cases, [&](const PlannedCase& planned) {
      return planned.info.status != Status::ok || !kept.contains(planned.info.variant);
    });
    return cases;
  }

  /// Fastest first. A choice that failed anywhere is out.
  std::vector<Entrant> race(const TuningSpace& space, const std::vector<Amendment>& choices,
                            const ResultObserver& on_result) {
    const std::vector<PlannedCase> cases = plan_choices(space, choices);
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
      if (score.time_us > 0) entrants.push_back({std::move(score), cases[first]});
    }
    std::ranges::stable_sort(entrants, {}, [](const Entrant& entrant) { return entrant.score.time_us; });
    return entrants;
  }

  const Test* test_;
  Machine* machine_;
  const StopFlag* stop_;
  Tuning* tuning_;
  std::optional<Amendment> last_winner_;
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
  std::erase_if(test.body.settings, [](const Assignment& own) { return find_key(own.key)->tuned; });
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
  if (!variant.name.empty()) test.name += "/" + variant.name;  // since the variant of its cases will be a choice
  test.variants.clear();
  test.baseline.reset();
  return test;
}

std::vector<SizeRule> rules_for(const std::vector<TunedSize>& sizes, bool open_ended) {
  std::vector<SizeRule> rules;
  for (std::size_t i = 0; i < sizes.size(); ++i) {
    const bool last = i + 1 == sizes.size();
    if (last || sizes[i + 1].winner.label != sizes[i].winner.label)
      rules.push_back(
          {last && open_ended ? std::nullopt : std::optional(sizes[i].size), choice_layer(sizes[i].winner.choice)});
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
      Tournament tournament(subject, machine, stop, tuning);
      TunedTest tuned{test.name, variant.name, {}};
      const Layer no_overrides;
      std::map<Bytes, std::vector<SweepPoint>> points;
      if (!sizes[{test.name, variant.name}].empty()) {
        for (auto& point : expand_cases(subject, no_overrides, machine.topology()))
          points[point.settings.size].push_back(std::move(point));
      }
      for (const Bytes size : sizes[{test.name, variant.name}]) {
        const std::string label = fmt::format("{} at {}", test.name, format_size(size));
        if (observer) observer({progress.done++, progress.total, label});
        if (auto result =
                stop ? std::nullopt : tournament.play(size, {subject, std::move(points.at(size))}, on_result)) {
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
