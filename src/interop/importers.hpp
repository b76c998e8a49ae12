#pragma once

// Descriptions in any format: ours, MSCCL XML, a profile, or a TransferBench configuration.

#include "model/topology.hpp"
#include "parser/description_reader.hpp"

namespace xferlab::interop {

/// The text of a file, the profile in it, or, failing that, a preset.
parser::Source description_source(const std::string& what);
/// TransferBench's wildcards expand for `topology`.
Description read_description(const parser::Source& source, const Topology& topology = {});
/// As `add_overrides`. The tests of a profile are complete only after this.
void apply_overrides(Description& description, const std::vector<std::string>& assignments);

}  // namespace xferlab::interop
