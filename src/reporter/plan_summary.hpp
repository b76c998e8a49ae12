#pragma once

#include "parser/documents/json.hpp"
#include "planner/planned_case.hpp"
#include "reporter/page.hpp"

namespace xferlab::reporter {

/// What a person needs of a program that is too long to read.
class PlanSummary {
 public:
  explicit PlanSummary(const planner::PlannedCase& planned);

  [[nodiscard]] std::string counts() const;
  [[nodiscard]] std::vector<Grid> grids() const;
  [[nodiscard]] parser::Json json() const;

 private:
  struct EngineUse {
    std::size_t transfers = 0;
    std::size_t queues = 0;
    Bytes bytes = 0;
  };
  struct NodeUse {
    std::size_t queues = 0;
    Bytes memory = 0;
    Bytes sent = 0;  // to other nodes
    Bytes received = 0;
    auto operator<=>(const NodeUse&) const = default;
  };

  std::size_t transfers_;
  std::size_t queues_;
  std::size_t signals_;
  std::map<EngineKind, EngineUse> engines_;
  std::map<NodeUse, std::vector<std::size_t>> nodes_;  // those that are alike
};

}  // namespace xferlab::reporter
