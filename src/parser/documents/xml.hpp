#pragma once

#include <string>
#include <vector>

#include "base/node.hpp"
#include "parser/documents/source.hpp"

namespace xferlab::parser {

/// An element and all within it, without its text.
struct XmlElement {
  std::string name;
  Node attributes;  // a map, which also locates the element
  std::vector<XmlElement> children;
};

/// Whether the text starts as XML does.
bool is_xml(const SourceText& source);
/// The root element. Throws InputError.
XmlElement parse_xml(const Source& source);

}  // namespace xferlab::parser
