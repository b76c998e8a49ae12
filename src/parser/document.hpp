#pragma once

#include "model/node.hpp"
#include "parser/source.hpp"

namespace xferlab {

Node parse_yaml(const Source& source);
/// Allows comments and trailing commas.
Node parse_json(const Source& source);
/// Tells the two apart by content, so a missing or wrong extension does no harm.
Node parse_document(const Source& source);

}  // namespace xferlab
