#pragma once

#include <string>
#include <string_view>

#include "reporter/figures.hpp"

namespace xferlab::reporter {

/// Text that is safe between tags and in a quoted attribute.
std::string html_escaped(std::string_view text);

/// A <figure> with inline SVG. Every mark has its value as a tooltip and in `data-value`. `stamp` is drawn on the
/// chart itself, so that it survives a screenshot.
std::string figure_html(const Figure& figure, std::string_view stamp);

}  // namespace xferlab::reporter
