#pragma once

// A report for people, before it is drawn as plain text, Markdown or HTML. All its text is unescaped.

#include <cstdint>
#include <map>
#include <set>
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
  std::vector<std::string> subheadings = {};  // further lines of the heading
  std::set<std::size_t> bold = {};            // cells that a page with fonts brings out
  std::map<std::size_t, bool> flags = {};     // the cells of a label that show a flag

  [[nodiscard]] bool is_constant() const;
  /// In a terminal.
  [[nodiscard]] std::size_t width() const;
};

using Grid = std::vector<Column>;

/// In a terminal, with the gap before each column.
std::size_t width_of(const Grid& grid);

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
  std::vector<std::string> answers = {};  // sentences that come before the charts and the grids
  std::optional<Grid> all_rows = {};      // what the grids sum up; only HTML has room for it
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

/// Both, with a space between them unless one is empty.
std::string spaced(const std::string& left, const std::string& right);

inline constexpr std::size_t kScreenWidth = 120;

/// Breaks lines at spaces, so that they fit in a terminal that wide. Further lines are indented.
std::vector<std::string> wrapped(const std::vector<std::string>& lines, std::size_t width);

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
