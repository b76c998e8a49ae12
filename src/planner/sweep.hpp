#pragma once

#include <optional>
#include <string>
#include <vector>

#include "model/description.hpp"
#include "model/topology.hpp"
#include "planner/bindings.hpp"

namespace xferlab {

struct RankPair {
  std::size_t from = 0;
  std::size_t to = 0;
};

/// One point of a test's sweep. It points into its description.
struct Case {
  const Test* test = nullptr;
  const Variant* variant = nullptr;
  const Layer* overrides = nullptr;
  Bindings bindings;
  Settings settings;
  PlaceList ranks;               // of a pattern
  std::optional<RankPair> pair;  // of p2p
  std::vector<std::string> swept;
  std::vector<std::string> notes;
  std::string stand_in;

  std::size_t group = 0;  // cases of one group do the same job in different ways, and are adjacent

  [[nodiscard]] const std::vector<TransferSpec>& transfer_specs() const {
    return variant != nullptr && !variant->body.transfers.empty() ? variant->body.transfers : test->body.transfers;
  }
};

/// A test with none has one that is null.
std::vector<const Variant*> variants_of(const Test& test);
std::vector<SizeRule> size_rules(const Test& test, const Variant* variant);
/// All that is set for the sizes of one rule, or for those of none.
Layer case_layer(const Test& test, const Variant* variant, const SizeRule* rule, const Layer& overrides);

/// "test/variant/g=gpu0/size=1MiB/prelaunch=true"
std::string case_id(const Case& point, Bytes size);

std::vector<Case> expand_cases(const Test& test, const Layer& overrides, const Topology& topology);

}  // namespace xferlab
