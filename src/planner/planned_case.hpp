#pragma once

#include "model/results.hpp"

namespace xferlab::planner {

struct Case;

/// A case that cannot run, with as much as was settled before that was known.
struct Refusal {
  Dispatch dispatch;
  bool too_large = false;  // for the machine's memory
  bool crosses_trays = false;
};

struct PlannedCase {
  CaseInfo info;
  Settings settings;
  std::variant<Refusal, Runnable> outcome;
  std::shared_ptr<const Case> collective = {};                 // what it was planned from, if it has a goal
  std::vector<std::shared_ptr<const SourceText>> files = {};   // that its keys name, and those of its steps
  bool keeps_transfer_samples = false;                         // they can take much memory, and few pages show them
  std::map<std::pair<Device, Device>, Bytes> deliveries = {};  // of listed transfers; variants may differ in them

  /// An empty one if it is refused.
  [[nodiscard]] const Program& program() const {
    static const Program kNone;
    return std::holds_alternative<Runnable>(outcome) ? std::get<Runnable>(outcome).program : kNone;
  }
  [[nodiscard]] const Dispatch& dispatch() const {
    return std::holds_alternative<Refusal>(outcome) ? std::get<Refusal>(outcome).dispatch : program();
  }
};

struct PlannedRun {
  std::vector<PlannedCase> cases;
  std::vector<Omission> skipped;
  std::vector<Finding> unjudged;  // the bounds of those that are not allowed to go unjudged
};

}  // namespace xferlab::planner
