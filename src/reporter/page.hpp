#pragma once

// A report for people, before it is drawn as plain text or as Markdown. All its text is unescaped.

#include <cstdint>
#include <string>
#include <vector>

namespace xferlab {

enum class Align : std::uint8_t { left, right };

struct Column {
  std::string heading;
  Align align = Align::left;
  std::vector<std::string> cells;
};

using Grid = std::vector<Column>;

inline void add_row(Grid& grid, std::vector<std::string> cells) {
  for (std::size_t i = 0; i < grid.size(); ++i) grid[i].cells.push_back(std::move(cells.at(i)));
}

struct Section {
  std::string title;
  std::string subtitle;
  std::vector<Grid> grids;
  std::vector<std::string> notes;
};

struct Page {
  std::string heading;
  std::vector<Section> sections;
  std::vector<std::string> footer;
};

std::string page_as_text(const Page& page);
std::string page_as_markdown(const Page& page);

}  // namespace xferlab
