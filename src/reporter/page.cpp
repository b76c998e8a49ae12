#include "reporter/page.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.hpp"

namespace xferlab::reporter {

bool Column::is_constant() const { return std::ranges::adjacent_find(cells, std::not_equal_to{}) == cells.end(); }

std::size_t Column::width() const {
  std::size_t widest = display_width(printable(heading));
  for (const auto* texts : {&subheadings, &cells}) {
    for (const std::string& text : *texts) widest = std::max(widest, display_width(printable(text)));
  }
  return widest;
}

std::size_t width_of(const Grid& grid) {
  std::size_t width = 0;
  for (const Column& column : grid) width += 2 + column.width();
  return width;
}

Grid headed_grid(const std::vector<std::string>& headings) {
  Grid grid;
  for (const auto& heading : headings) {
    const bool right = heading.starts_with('>');
    grid.push_back({heading.substr(right ? 1 : 0), right ? Align::right : Align::left, {}});
  }
  return grid;
}

std::string Page::verdict() const {
  if (!outcome) return {};
  std::string word = outcome->word();
  for (char& letter : word) letter = static_cast<char>(letter - 'a' + 'A');
  return fmt::format("{}{}: {}", word, simulated ? " (SIMULATED)" : "", outcome->summary);
}

void add_findings(const std::vector<Finding>& findings, Format format, Page& page) {
  if (findings.empty()) return;
  Section& section = *page.sections.insert(format == Format::table ? page.sections.end() : page.sections.begin(),
                                           {"Findings", "", {}, {}});
  for (const auto& finding : findings) section.notes.push_back(finding.text());
}

std::string figure_text(const Value& value) {
  const auto* number = std::get_if<double>(&value);
  if (number == nullptr) return value == Value() ? "-" : to_string(value);
  return *number >= 1 ? fmt::format("{:.2f}", *number) : fmt::format("{:#.3g}", *number);
}

std::string spaced(const std::string& left, const std::string& right) {
  return left + (left.empty() || right.empty() ? "" : " ") + right;
}

std::vector<std::string> wrapped(const std::vector<std::string>& lines, std::size_t width) {
  std::vector<std::string> result;
  for (const std::string& line : lines) {
    std::string own;
    for (const std::string_view word : split(line, ' ')) {
      std::string longer = spaced(own, std::string(word));
      if (!own.empty() && display_width(printable(longer)) > width) {
        result.push_back(own);
        longer = "  " + std::string(word);
      }
      own = std::move(longer);
    }
    result.push_back(std::move(own));
  }
  return result;
}

std::string Footnotes::mark(const std::string& text) {
  const auto [entry, fresh] = numbers_.try_emplace(text, numbers_.size() + 1);
  if (fresh) lines_->push_back(fmt::format("({}) {}", entry->second, text));
  return fmt::format("({})", entry->second);
}

std::string draw_page(const Page& page, Format format) {
  if (format == Format::html) return page_as_html(page);
  return format == Format::markdown ? page_as_markdown(page) : page_as_text(page);
}

}  // namespace xferlab::reporter
