#pragma once

#include <string>
#include <vector>

#include "model/description.hpp"
#include "parser/source.hpp"

namespace xferlab {

/// `what` is a file or, failing that, a preset.
Description load_description(const std::string& what);
Description read_description(const Source& source);

/// Applies "key=value" texts, whose values are YAML, to every test.
void apply_overrides(Description& description, const std::vector<std::string>& assignments);
/// Keeps the named tests; no names keep all.
void keep_only(Description& description, const std::vector<std::string>& names);

}  // namespace xferlab
