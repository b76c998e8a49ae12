#pragma once

// The key `expect`. Unlike any other, its values add up from level to level.

#include "model/description.hpp"

namespace xferlab::parser {

inline constexpr std::string_view kExpect = "expect";

/// Refuses bounds that no figure could meet together.
std::vector<Bound> read_bounds(const Node& node);
/// Refuses none, since results may hold any that their release took.
std::vector<Bound> read_saved_bounds(const Node& node);
Value show_bounds(const std::vector<Bound>& bounds);
Node write_bounds(const std::vector<Bound>& bounds);
/// The bounds that are set, without their limits, which may still hold `$names`.
std::vector<Bound> named_bounds(const Layer& layer);

/// The bounds of both. `top` wins where both have one, and its `none` removes one or all.
Node add_bounds(const Node& base, const Node& top);
/// Only the `expect` of a layer.
Layer bounds_in(const Layer& layer);
/// The rules `top`, with the bounds that `base` had at each size added.
std::vector<SizeRule> keep_bounds(std::vector<SizeRule> base, const std::vector<SizeRule>& top);
/// Rules that give each size the settings of `top` over those of `base`.
std::vector<SizeRule> overlay_rules(const std::vector<SizeRule>& base, const std::vector<SizeRule>& top);
/// Null if no rule covers the size.
const SizeRule* rule_for(const std::vector<SizeRule>& rules, Bytes size);

}  // namespace xferlab::parser
