#pragma once

#include <functional>
#include "base/node.hpp"
#include "parser/documents/source.hpp"

namespace xferlab::parser {

/// Takes the items of one list of a JSON document's top map as they are read, so that the tree never holds them all.
struct Diversion {
  std::string_view key;
  std::function<void(const Node&)> take;
};

Node parse_yaml(const Source& source);
/// Allows comments and trailing commas.
Node parse_json(const Source& source, const Diversion& diversion = {});
/// Tells the two apart by content, so a missing or wrong extension does no harm.
Node parse_document(const Source& source, const Diversion& diversion = {});

}  // namespace xferlab::parser
