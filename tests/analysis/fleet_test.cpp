#include "analysis/fleet.hpp"

#include "support/testing.hpp"

namespace xferlab::testing {
namespace {

/// One case, with these times of its rounds on each node. A node with none lacks the case.
Results fleet_of(const std::vector<std::vector<double>>& times) {
  std::vector<FleetMember> members;
  for (const auto& rounds : times) {
    const std::string node = node_name(members.size());
    members.push_back({{node, "host-of-" + node}, {}});
    if (rounds.empty()) continue;
    CaseResult& result = members.back().results.cases.emplace_back();
    result.info.id = "copy";
    result.info.moved_bytes = 1000;
    result.validated = true;
    for (const double us : rounds) result.rounds.push_back({{us}});
  }
  Results results;
  rank_fleet(std::move(members), kDefaultOutlierThreshold, results);
  return results;
}

}  // namespace

TEST_CASE("a slow node comes first, and is named by its host") {
  const Results results = fleet_of({{100}, {125}, {95}, {100}});
  CHECK(results.fleet.front().score.value_or(0) == Approx(0.8));
  CHECK(results.fleet.back().node.name == "node2");
  REQUIRE(results.findings.size() == 1);
  CHECK(results.findings.front().culprit == "node1 (host-of-node1)");
  CHECK(results.findings.front().reason == "an outlier: copy runs at 80.0% of the other nodes' median");
}

TEST_CASE("a node is no outlier within the threshold, its own noise or the fleet's scatter") {
  CHECK(fleet_of({{100}, {109}, {100}}).findings.empty());
  CHECK(fleet_of({{100}, {90, 120, 170}, {100}}).findings.empty());
  CHECK(fleet_of({{90}, {95}, {100}, {105}, {115}}).findings.empty());
  CHECK(fleet_of({{90}, {95}, {100}, {105}, {250}}).findings.size() == 1);
}

TEST_CASE("a slow node is not excused by being erratic") {
  CHECK(fleet_of({{100}, {90, 200, 400}, {100}}).findings.size() == 1);
}

TEST_CASE("a node that lacks a case of the others is an outlier") {
  CHECK(fleet_of({{100}, {}, {100}}).fleet.front().problem == "copy is missing there");
  CHECK(fleet_of({{100}, {}, {}}).findings.size() == 2);
}

TEST_CASE("a fleet that is half or mostly slow does not pass") {
  CHECK(fleet_of({{100}, {100}, {100}, {300}, {300}, {300}}).findings.size() == 3);
  CHECK_CONTAINS(fleet_of({{100}, {300}, {300}, {300}}).findings.at(0).reason,
                 "most nodes may be slow, since on node0");
}

}  // namespace xferlab::testing
