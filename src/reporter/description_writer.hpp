#pragma once

#include "model/description.hpp"
#include "parser/documents/json.hpp"

namespace xferlab::reporter {

parser::Json node_json(const Node& node);

/// A description that stands alone: what it inherited is written out. Its overrides are not included.
parser::Json description_json(const Description& description);

/// A description's JSON as YAML, with a line for each buffer, transfer or rule.
std::string yaml_text(const parser::Json& description);
std::string description_yaml(const Description& description);

}  // namespace xferlab::reporter
