#include "cli/option_values.hpp"

#include <fmt/format.h>

#include "parser/documents/source.hpp"
#include "parser/documents/values.hpp"

namespace xferlab::cli {

double read_threshold(const std::string& text, double usual) {
  if (text.empty()) return usual;
  const SourceLocation where{parser::make_source("--threshold", text), 1, 1};
  const double threshold = parser::read_number(Node::scalar(text, where));
  if (threshold >= 1 && text.find('%') == std::string::npos)
    throw InputError(where, fmt::format("write {0}% for per cent; a bare number is a fraction", text));
  if (threshold == 0) throw InputError(where, "the threshold must be above zero");
  return threshold;
}

Micros read_time(const std::string& option, const std::string& text) {
  return parser::read_duration(Node::scalar(text, {parser::make_source(option, text), 1, 1}));
}

}  // namespace xferlab::cli
