#include "interop/transferbench/clocks.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "base/text.hpp"
#include "parser/assignments.hpp"
#include "parser/keys.hpp"
#include "planner/planner.hpp"

namespace xferlab::interop::dropin::tb {
namespace {

bool gpu_clock_can_time(Test test, const Topology& topology) {
  test.body.settings.push_back(parser::assign(&Measurement::clock, ClockChoice::gpu, test.where));
  Description trial;
  trial.tests.push_back(std::move(test));
  const planner::PlannedRun planned = planner::plan_run(trial, topology);
  return !planned.cases.empty() && std::ranges::all_of(planned.cases, [](const planner::PlannedCase& one) {
    return one.info.status == Status::ok;
  });
}

}  // namespace

void use_gpu_clocks(Description& description, const Topology& topology, Figures figures) {
  std::vector clocks{ClockChoice::gpu};
  if (figures == Figures::transfers_and_aggregate) clocks.push_back(ClockChoice::host);
  for (Test& test : description.tests) {
    if (!gpu_clock_can_time(test, topology)) continue;
    test.body.settings.push_back(parser::assign_each(&Measurement::clock, clocks, test.where));
  }
}

std::string clocks_text(const Description& description) {
  constexpr std::size_t kMostNamed = 4;
  std::vector<std::string> by_host;
  for (const Test& test : description.tests) {
    if (parser::find_assignment(test.body.settings, "clock") == nullptr) by_host.push_back(test.name);
  }
  if (by_host.empty()) return "Transfers are timed by the GPU.\n";
  if (by_host.size() == description.tests.size()) return "Transfers are timed by the host, so their launch counts.\n";
  return fmt::format("Transfers are timed by the GPU, but by the host, with their launch, in {}.\n",
                     first_few(by_host, kMostNamed));
}

std::vector<CaseResult> join_clocks(const std::vector<CaseResult>& cases) {
  std::vector<CaseResult> joined;
  std::map<std::vector<Value>, const CaseResult*> by_gpu;
  for (const CaseResult& result : cases) {
    const CaseInfo& info = result.info;
    const std::vector<Value> point{info.test, info.moved_bytes, info.column("workers"), info.column("threads"),
                                   info.column("unroll")};
    if (info.traits.clock == ClockChoice::gpu) {
      by_gpu[point] = &result;
      continue;
    }
    CaseResult& own = joined.emplace_back(result);
    const auto partner = by_gpu.find(point);
    if (partner == by_gpu.end() || !own.validated) continue;
    own.transfers = partner->second->transfers;
    if (!partner->second->validated) own = *partner->second;
  }
  return joined;
}

}  // namespace xferlab::interop::dropin::tb
