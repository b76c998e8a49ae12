#pragma once

#include <string>
#include <vector>

#include "model/description.hpp"
#include "model/results.hpp"
#include "model/topology.hpp"

namespace xferlab {

/// Whether `tune` searches this key, so that a test's own value for it is set aside.
bool is_tuned_key(std::string_view key);

/// Every executor on every engine, with and without prelaunch; the simplest first. `pinned` keys are left alone.
std::vector<Layer> base_choices(const Topology& topology, const Layer& pinned);

/// `base` with one knob turned, for each setting of a knob that could matter to its plan.
std::vector<Layer> knob_choices(const Layer& base, const Plan& plan, const Topology& topology, const Layer& pinned);

/// "executor=b2b engine=sdma prelaunch=true"
std::string choice_label(const Layer& choice);

}  // namespace xferlab
