#include "measure/calibration.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <algorithm>
#include <cmath>

#include "analysis/statistics.hpp"
#include "base/text.hpp"
#include "machine/boards.hpp"
#include "machine/open_machine.hpp"
#include "measure/runner.hpp"
#include "planner/planner.hpp"

namespace xferlab::measure {
namespace {

using Column = std::vector<double>;  // a figure for each case

constexpr int kCostDigits = 4;

/// Rounded as in the machine file, so that the errors of the fit are those of that file.
double as_saved(double cost) {
  const double scale = std::pow(10.0, kCostDigits - 1 - std::floor(std::log10(cost)));
  return std::round(cost * scale) / scale;
}

Calibration shape_of(const Topology& real) {
  Calibration shape{
      &machine::default_board(false), real.gpus.size(), real.hosts.size(), real.nics.size(), {}, {}, {}, {}};
  if (!real.gpus.empty()) {
    const GpuInfo& first = real.gpus.front();
    const parser::Board* own = machine::board_of(first);
    shape.base = own != nullptr ? own : &machine::default_board(first.is_amd());
    if (own == nullptr)
      shape.remarks.push_back(fmt::format("{} has no model of its own, so what was not measured is that of {}.",
                                          first.model, shape.base->name));
  }
  const Topology base = machine::board_machine(*shape.base);
  if (shape.gpus > base.gpus.size() || shape.hosts > base.hosts.size())
    shape.remarks.emplace_back(
        "The machine has more GPUs or NUMA nodes than its base; give 'topology' a dump of it to have them all.");
  for (std::size_t a = 0; a < std::min(shape.gpus, base.gpus.size()); ++a) {
    if (shape.gpus > 1 && base.gpus[a].switch_links != 0 &&
        std::ranges::count(real.gpus[a].links, LinkKind::nvlink, &Link::kind) == 0)
      shape.removed_parts.push_back(to_string(gpu(a)) + " <-> nvswitch");
    for (std::size_t b = 0; b < a; ++b) {
      const Link* link = real.gpus[a].link_to(gpu(b));
      if (base.gpus[a].link_to(gpu(b))->kind == LinkKind::xgmi && (link == nullptr || link->kind == LinkKind::pcie))
        shape.removed_parts.push_back(fmt::format("gpu{} <-> gpu{}", b, a));
    }
  }
  if (!shape.removed_parts.empty())
    shape.remarks.emplace_back(
        "Some GPUs meet over PCIe, which has the switches of the base here; give 'topology' a dump of the machine to "
        "have its own.");
  return shape;
}

/// Fits the logarithms of the costs to those of the times, by Gauss and Newton, with the simulation as the function.
class Fitting {
 public:
  Fitting(Calibration shape, const Description& probes, std::span<const CaseResult> measured) : fit_(std::move(shape)) {
    const Costs usual = parser::board_model(*fit_.base).costs;
    for (const auto& [name, cost] : kCostNames) {
      if (usual.*cost != 0) fit_.costs.emplace_back(cost, usual.*cost);
    }
    for (planner::PlannedCase& planned : planner::plan_run(probes, open()->topology()).cases) {
      const auto real = std::ranges::find(measured, planned.info.id, [](const CaseResult& one) { return one.info.id; });
      if (planned.info.status != Status::ok || real == measured.end() || !real->validated ||
          real->info.engine != planned.info.engine)
        continue;
      planned.settings.iterations = planned.settings.rounds = 1;
      planned.settings.warmup = 0;
      cases_.push_back(std::move(planned));
      wanted_.push_back(analysis::median_time(real->rounds));
    }
    if (cases_.empty()) throw RunError("no measurement ran on both this machine and its model");
  }

  Calibration run() && {
    constexpr int kSteps = 8;
    for (int step = 0; step < kSteps; ++step) {
      const Column misses = this->misses();
      std::vector<Column> slopes = slopes_at(misses, step == 0);
      const Column change = solve(slopes, misses);
      for (std::size_t i = 0; i < change.size(); ++i)
        fit_.costs[i].second *= std::exp(std::clamp(change[i], -0.7, 0.7));
    }
    for (const double miss : misses()) fit_.errors.push_back(std::abs(std::expm1(miss)));
    return std::move(fit_);
  }

 private:
  [[nodiscard]] std::unique_ptr<machine::Machine> open() const {
    parser::MachineFile file{.base = fit_.base,
                             .simulation = parser::board_model(*fit_.base),
                             .gpus = fit_.gpus,
                             .hosts = fit_.hosts,
                             .nics = fit_.nics};
    file.simulation.real_bytes_limit = 0;
    for (const auto& part : fit_.removed_parts) file.parts.push_back({part, std::nullopt, {}});
    for (const auto& [cost, value] : fit_.costs) file.give_cost(cost, as_saved(value));
    return machine::open_machine(std::move(file));
  }

  /// The logarithm of each simulated time over the real one.
  [[nodiscard]] Column misses() const {
    const StopFlag never = false;
    Column logs;
    for (const CaseResult& result : Runner(*open(), never).run(cases_)) {
      if (!result.validated)
        throw RunError(fmt::format("{} failed on the model: {}", result.info.id, result.info.reason));
      logs.push_back(std::log(analysis::median_time(result.rounds) / wanted_[logs.size()]));
    }
    return logs;
  }

  /// With `prune`, the costs that no case feels are dropped, and so keep the base's figures.
  std::vector<Column> slopes_at(const Column& here, bool prune) {
    constexpr double kNudge = 0.05;
    constexpr double kFelt = 0.1;
    std::vector<Column> slopes;
    for (auto cost = fit_.costs.begin(); cost != fit_.costs.end();) {
      const double before = std::exchange(cost->second, cost->second * std::exp(kNudge));
      Column slope = misses();
      cost->second = before;
      std::ranges::transform(slope, here, slope.begin(),
                             [](double after, double now) { return (after - now) / kNudge; });
      const bool keep = !prune || std::ranges::any_of(slope, [](double one) { return std::abs(one) > kFelt; });
      if (keep) slopes.push_back(std::move(slope));
      cost = keep ? cost + 1 : fit_.costs.erase(cost);
    }
    return slopes;
  }

  /// Damped least squares, a cost at a time. Cases that the model fits badly count for less.
  static Column solve(const std::vector<Column>& slopes, Column misses) {
    constexpr double kDamping = 0.05;
    constexpr double kFairMiss = 0.1;
    constexpr int kSweeps = 50;
    Column change(slopes.size());
    for (int sweep = 0; sweep < kSweeps; ++sweep) {
      for (std::size_t i = 0; i < slopes.size(); ++i) {
        double pull = kDamping * change[i];
        double stiffness = kDamping;
        for (std::size_t row = 0; row < misses.size(); ++row) {
          const double weight = kFairMiss / std::max(kFairMiss, std::abs(misses[row]));
          pull += weight * slopes[i][row] * misses[row];
          stiffness += weight * slopes[i][row] * slopes[i][row];
        }
        change[i] -= pull / stiffness;
        for (std::size_t row = 0; row < misses.size(); ++row) misses[row] -= slopes[i][row] * pull / stiffness;
      }
    }
    return change;
  }

  Calibration fit_;
  std::vector<planner::PlannedCase> cases_;
  Column wanted_;
};

}  // namespace

Calibration calibrate(const Topology& real, const Description& probes, std::span<const CaseResult> measured) {
  Calibration fit = Fitting(shape_of(real), probes, measured).run();
  fit.remarks.push_back(fmt::format(
      "Fitted to {} of {} {}. Its error on those is {:.1f}% at the median and {:.1f}% at the 90th percentile.",
      counted(fit.errors.size(), "case"), real.simulated ? "the SIMULATED machine" : "the machine",
      real.simulated ? real.name : real.hostname, 100 * analysis::median(fit.errors),
      100 * analysis::quantile(fit.errors, 0.9)));
  return fit;
}

std::string machine_file_text(const Calibration& calibration, bool json) {
  const char* quote = json ? "\"" : "";
  const auto entry = [quote](const std::string& key, const std::string& value) {
    return fmt::format("{0}{1}{0}: {2}", quote, key, value);
  };
  const auto map = [json](const std::vector<std::string>& entries) {
    return json || entries.empty() ? fmt::format("{{{}}}", fmt::join(entries, ", "))
                                   : fmt::format("\n  {}", fmt::join(entries, "\n  "));
  };
  std::vector<std::string> parts;
  std::vector<std::string> costs;
  parts.reserve(calibration.removed_parts.size());
  costs.reserve(calibration.costs.size());
  for (const auto& part : calibration.removed_parts) parts.push_back(entry(part, fmt::format("{0}none{0}", quote)));
  for (const auto& [cost, value] : calibration.costs) {
    const char* name = std::ranges::find(kCostNames, cost, &std::pair<const char*, Cost>::second)->first;
    costs.push_back(entry(name, fmt::format("{:.{}g}", value, kCostDigits)));
  }
  std::vector entries{entry("base", quote + calibration.base->name + quote),
                      entry("gpus", std::to_string(calibration.gpus)),
                      entry("hosts", std::to_string(calibration.hosts)),
                      entry("nics", std::to_string(calibration.nics)), entry("model", map(costs))};
  if (!parts.empty()) entries.push_back(entry("parts", map(parts)));
  if (json) return fmt::format("{{\n  {}\n}}\n", fmt::join(entries, ",\n  "));
  std::string comments;
  for (const auto& remark : calibration.remarks) comments += "# " + printable(remark) + "\n";
  return fmt::format("{}{}\n", comments, fmt::join(entries, "\n"));
}

}  // namespace xferlab::measure
