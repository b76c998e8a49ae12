#pragma once

#include <string>
#include <vector>

#include "model/description.hpp"
#include "model/topology.hpp"
#include "parser/source.hpp"

namespace xferlab {

/// The text of a file, the profile in it, or, failing that, of a preset.
Source description_source(const std::string& what);

/// YAML, JSON, MSCCL XML, a profile, or a TransferBench configuration, whose wildcards expand for `topology`.
Description read_description(const Source& source, const Topology& topology = {});

/// Applies "key=value" texts, whose values are YAML, to every test. The tests of a profile are complete only after
/// this.
void apply_overrides(Description& description, const std::vector<std::string>& assignments);
/// Keeps the named tests; no names keep all.
void keep_only(Description& description, const std::vector<std::string>& names);

}  // namespace xferlab
