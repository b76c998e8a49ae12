#include "reporter/page.hpp"

#include <fmt/format.h>

namespace xferlab::reporter {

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
