#include "base/error.hpp"

#include <cerrno>
#include <system_error>

#include <fmt/format.h>

#include "base/text.hpp"

namespace xferlab {
namespace {

/// The offending line with a caret under the column, cut to a window so that one-line JSON stays readable.
std::string excerpt(const SourceLocation& where) {
  constexpr std::size_t kWindow = 60;
  if (!where.source || where.line < 1 || where.column < 1) return {};
  std::string_view line = where.source->text;
  for (int number = 1; number < where.line; ++number) {
    const std::size_t end = line.find('\n');
    if (end == std::string_view::npos) return {};
    line.remove_prefix(end + 1);
  }
  line = line.substr(0, line.find('\n'));
  if (line.ends_with('\r')) line.remove_suffix(1);
  const std::size_t caret = std::min(static_cast<std::size_t>(where.column) - 1, line.size());
  const std::size_t first = caret > kWindow ? caret - kWindow : 0;
  const std::string before = printable(line.substr(first, caret - first));
  return fmt::format("\n  {}{}\n  {}^", before, printable(line.substr(caret, kWindow)),
                     std::string(display_width(before), ' '));
}

}  // namespace

std::string to_string(const SourceLocation& where) {
  std::string name = where.source ? where.source->name : "input";
  if (where.line < 1) return name;
  return fmt::format("{}:{}:{}", name, where.line, where.column);
}

std::string last_error() { return std::generic_category().message(errno); }

InputError::InputError(const std::string& cause)
    : std::runtime_error("error: " + printable(cause)), brief_(std::make_shared<const std::string>(printable(cause))) {}

InputError::InputError(const SourceLocation& where, const std::string& cause)
    : std::runtime_error(fmt::format("{}: error: {}{}", printable(to_string(where)), printable(cause), excerpt(where))),
      brief_(std::make_shared<const std::string>(printable(to_string(where) + ": " + cause))) {}

}  // namespace xferlab
