#pragma once

#include <set>

#include "interop/transferbench/environment.hpp"
#include "model/description.hpp"
#include "model/topology.hpp"
#include "parser/documents/source.hpp"

namespace xferlab::interop::transferbench {

/// Judged by content, so that a wrong extension does no harm.
bool is_config(const SourceText& source);

/// One for each of TransferBench's variables that is set.
std::vector<std::string> preset_warnings();

/// Of a file's tests, which count from 1.
std::string numbered_test_name(std::uint64_t number);

using VariableNames = std::set<std::string, std::less<>>;

/// A test for each line, with TransferBench's defaults and those of its environment variables that apply everywhere.
/// Any other that is set, and any value that cannot be used, gets a warning. Wildcards expand for `topology`.
Description read_config(const parser::Source& source, const Topology& topology);
/// For a caller that stands in for TransferBench. It deals with `taken` and with the other variables itself, and a
/// value that cannot be used is bad input.
Description read_config(const parser::Source& source, const Topology& topology, const VariableNames& taken);
/// Only the defaults, warnings and remarks that the variables give, with no tests.
Description read_variables(const VariableNames& taken);

}  // namespace xferlab::interop::transferbench
