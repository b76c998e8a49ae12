#pragma once

#include "model/description.hpp"
#include "model/topology.hpp"
#include "parser/source.hpp"

namespace xferlab::transferbench {

/// Judged by content, so that a wrong extension does no harm.
bool is_config(const SourceText& source);

/// The value of one of TransferBench's environment variables, if it is set.
std::optional<Node> variable(std::string_view name);

/// One for each of them that is set.
std::vector<std::string> preset_warnings();

/// A test for each line, with TransferBench's defaults and those of its environment variables that have a meaning here.
/// Wildcards expand for `topology`.
Description read_config(const Source& source, const Topology& topology);

}  // namespace xferlab::transferbench
