#include "reporter/csv.hpp"

#include <fmt/format.h>

#include "reporter/formats.hpp"
#include "reporter/rows.hpp"

namespace xferlab::reporter {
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

std::string csv_line(const std::vector<Value>& cells) {
  std::string line;
  for (const auto& cell : cells) line += csv_cell(cell) + (&cell == &cells.back() ? '\n' : ',');
  return line;
}

/// The first brings the header.
void append_record(const std::vector<Field>& record, std::string& text) {
  std::vector<Value> names;
  std::vector<Value> cells;
  for (const auto& [name, value] : record) {
    if (text.empty()) names.emplace_back(name);
    cells.push_back(value);
  }
  text += csv_line(names) + csv_line(cells);
}

}  // namespace

std::string csv_table(const std::vector<std::vector<Field>>& records) {
  std::string text;
  for (const auto& record : records) append_record(record, text);
  return text;
}

std::string results_csv(const Results& results) {
  const std::vector<Row> rows = analysis::make_rows(results);
  if (rows.empty()) {
    std::vector<Value> names;
    for (const ResultColumn& column : all_columns()) names.emplace_back(std::string(column.name));
    return csv_line(names);
  }
  auto swept = swept_columns(rows);
  std::erase(swept, "cache");  // every row has it
  std::string text;
  for (const auto& row : rows) {
    std::vector<Field> record = row_fields(row);
    for (const auto& column : swept) record.push_back({column, row.result->info.column(column)});
    append_record(record, text);
  }
  return text;
}

}  // namespace xferlab::reporter
