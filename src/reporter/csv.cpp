#include "reporter/csv.hpp"

#include <fmt/format.h>

#include "reporter/formats.hpp"
#include "reporter/rows.hpp"

namespace xferlab {
namespace {

std::string csv_cell(const Value& value) {
  if (const auto* number = std::get_if<double>(&value)) return fmt::format("{:.9g}", *number);
  std::string text = printable(to_string(value));
  if (trim(text).find_first_of("=+-@") == 0) text.insert(0, "'");
  if (text.find_first_of(",;\"") == std::string::npos) return text;
  std::string quoted = "\"";
  for (const char c : text) quoted.append(c == '"' ? 2 : 1, c);
  return quoted + '"';
}

}  // namespace

std::string csv_line(const std::vector<Value>& cells) {
  std::string line;
  for (const auto& cell : cells) line += csv_cell(cell) + (&cell == &cells.back() ? '\n' : ',');
  return line;
}

std::string results_csv(const Results& results) {
  const std::vector<Row> rows = make_rows(results);
  const auto fixed = fixed_columns();
  const auto swept = swept_columns(rows);
  std::vector<Value> cells(fixed.begin(), fixed.end());
  cells.insert(cells.end(), swept.begin(), swept.end());
  std::string text = csv_line(cells);
  for (const auto& row : rows) {
    cells.clear();
    for (const auto& field : row.fields) cells.push_back(field.value);
    for (const auto& column : swept) cells.push_back(field_value(row.result->info.settings, column));
    text += csv_line(cells);
  }
  return text;
}

}  // namespace xferlab
