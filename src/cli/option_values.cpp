#include "cli/option_values.hpp"

#include <fmt/format.h>

#include "parser/documents/source.hpp"
#include "parser/documents/values.hpp"

namespace xferlab::cli {

double read_threshold(const std::string& text, double usual) {
  if (text.empty()) return usual;
  const Node value = parser::given_value("--threshold", text);
  const double threshold = parser::read_number(value);
  if (threshold >= 1 && text.find('%') == std::string::npos)
    throw InputError(value.where, fmt::format("write {0}% for per cent; a bare number is a fraction", text));
  if (threshold == 0) throw InputError(value.where, "the threshold must be above zero");
  return threshold;
}

Micros read_time(const std::string& option, const std::string& text) {
  return parser::read_duration(parser::given_value(option, text));
}

}  // namespace xferlab::cli
