#pragma once

#include "planner/cases/case.hpp"

namespace xferlab::planner {

/// A case whose listed transfers are still to be read, since those of all cases may not fit in memory together. It
/// points into its description.
struct SweepPoint : Case {
  const Test* source = nullptr;
  const Variant* source_variant = nullptr;
  const Layer* overrides = nullptr;

  /// The variant's list, or else the test's.
  template <class Item>
  [[nodiscard]] const std::vector<Item>& written(std::vector<Item> Body::* list) const {
    return source_variant != nullptr && !(source_variant->body.*list).empty() ? source_variant->body.*list
                                                                              : source->body.*list;
  }
};

/// A test with none has one that is null.
std::vector<const Variant*> variants_of(const Test& test);
std::vector<SizeRule> size_rules(const Test& test, const Variant* variant);
/// All that is set for the sizes of one rule, or for those of none.
Layer case_layer(const Test& test, const Variant* variant, const SizeRule* rule, const Layer& overrides);

/// The cases of one job are adjacent. They point into `test` and `overrides`, which must outlive them.
std::vector<SweepPoint> expand_cases(const Test& test, const Layer& overrides, const Topology& topology);

}  // namespace xferlab::planner
