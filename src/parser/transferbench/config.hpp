#pragma once

#include <set>

#include "model/description.hpp"
#include "model/topology.hpp"
#include "parser/source.hpp"

namespace xferlab::transferbench {

/// Judged by content, so that a wrong extension does no harm.
bool is_config(const SourceText& source);

/// The value of one of TransferBench's environment variables, if it is set.
std::optional<Node> variable(std::string_view name);

/// Those of its variables that are set.
std::vector<std::string_view> set_variables();
/// One for each of them.
std::vector<std::string> preset_warnings();

/// Variables that the caller deals with itself, so that they neither apply nor get a warning.
using VariableNames = std::set<std::string, std::less<>>;

/// A test for each line, with TransferBench's defaults and those of its environment variables that have a meaning here.
/// Wildcards expand for `topology`.
Description read_config(const Source& source, const Topology& topology, const VariableNames& taken = {});
/// The defaults, warnings and remarks of the same, with no tests.
Description read_variables(const VariableNames& taken);

}  // namespace xferlab::transferbench
