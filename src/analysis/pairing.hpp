#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "model/results.hpp"

namespace xferlab::analysis {

/// Indices into the two sides. A row without a partner has only one.
struct Pair {
  std::optional<std::size_t> a;
  std::optional<std::size_t> b;
};

/// Partners always do the same job between the same places. They may differ in name, and in a setting that neither
/// side varies, which is then what is being compared. The order is that of `a`, then the rest of `b`.
std::vector<Pair> pair_cases(std::span<const CaseInfo* const> a, std::span<const CaseInfo* const> b);

/// Equal for cases that move the same bytes between the same places.
std::string traffic_key(const CaseInfo& info);
/// The same, if they also do the same work. Cases of one collective need only the work, and not the traffic.
std::string partner_key(const CaseInfo& info);
/// The settings that say how a case moves its bytes; not how often, nor which.
std::vector<Field> method_of(const CaseInfo& info);
/// "executor: parallel -> b2b"
std::string method_differences(const CaseInfo& a, const CaseInfo& b);

}  // namespace xferlab::analysis
