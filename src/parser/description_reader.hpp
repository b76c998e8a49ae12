#pragma once

#include <string>
#include <vector>

#include "model/description.hpp"
#include "model/topology.hpp"
#include "parser/source.hpp"

namespace xferlab {

/// `what` is a file or, failing that, a preset.
Description load_description(const std::string& what, const Topology& topology = {});
/// YAML, JSON, or a TransferBench configuration, whose wildcards expand for `topology`.
Description read_description(const Source& source, const Topology& topology = {});

/// Applies "key=value" texts, whose values are YAML, to every test.
void apply_overrides(Description& description, const std::vector<std::string>& assignments);
/// Keeps the named tests; no names keep all.
void keep_only(Description& description, const std::vector<std::string>& names);

}  // namespace xferlab
