#pragma once

// A report for people, before it is drawn as plain text, Markdown or HTML. All its text is unescaped.

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "analysis/outcome.hpp"
#include "reporter/figures.hpp"
#include "reporter/formats.hpp"

namespace xferlab::reporter {

enum class Align : std::uint8_t { left, right };

struct Column {
  std::string heading;
  Align align = Align::left;
  std::vector<std::string> cells;
};

using Grid = std::vector<Column>;

/// A heading that starts with '>' makes its column right-aligned.
Grid headed_grid(const std::vector<std::string>& headings);

inline void add_row(Grid& grid, std::vector<std::string> cells) {
  for (std::size_t i = 0; i < grid.size(); ++i) grid[i].cells.push_back(std::move(cells.at(i)));
}

struct Section {
  std::string title;
  std::string subtitle;
  std::vector<Grid> grids;
  std::vector<std::string> notes;
  std::vector<Figure> figures = {};
};

struct Page {
  std::string heading;
  bool simulated = false;
  std::vector<Section> sections;
  std::vector<std::string> footer;
  std::optional<analysis::Outcome> outcome = {};  // of a page that judges

  /// "FAIL: ...", which leads the page. Empty if it has no outcome.
  [[nodiscard]] std::string verdict() const;
};

/// Findings head a page that is scrolled from the top, and end one that a terminal has scrolled past.
void add_findings(const std::vector<Finding>& findings, Format format, Page& page);

/// A number with at least three significant digits, however small; "-" for no value.
std::string figure_text(const Value& value);

/// Numbers each distinct text, and lists it once.
class Footnotes {
 public:
  explicit Footnotes(std::vector<std::string>& lines) : lines_(&lines) {}

  std::string mark(const std::string& text);

 private:
  std::vector<std::string>* lines_;
  std::map<std::string, std::size_t> numbers_;
};

std::string draw_page(const Page& page, Format format);
std::string page_as_html(const Page& page);
std::string page_as_text(const Page& page);
std::string page_as_markdown(const Page& page);

}  // namespace xferlab::reporter
