#include "reporter/json.hpp"

#include "reporter/formats.hpp"
#include "reporter/rows.hpp"

namespace xferlab::reporter {
namespace {

using parser::one_line;

std::string json_line(const Row& row) { return one_line(parser::case_json(*row.result, row_fields(row))); }

}  // namespace

parser::Json outcome_json(const analysis::Outcome& outcome) {
  return {{"verdict", outcome.word()}, {"exit_code", static_cast<int>(outcome.code)}, {"summary", outcome.summary}};
}

std::string json_text(const parser::Json& document) {
  std::string text = "{";
  for (const auto& member : document.items()) {
    text += (text.size() == 1 ? "\n  " : ",\n  ") + one_line(member.key()) + ": ";
    const parser::Json& value = member.value();
    if (!value.is_array() || value.empty()) {
      text += one_line(value);
      continue;
    }
    for (const auto& item : value) text += (&item == &value.front() ? "[\n    " : ",\n    ") + one_line(item);
    text += "\n  ]";
  }
  return text + "\n}\n";
}

std::string case_line(const CaseResult& result, bool simulated) {
  const auto summary = analysis::summarise(result);
  const bool is_own_baseline = summary && result.info.baseline == result.info.id && result.info.is_modelled();
  return json_line({&result, summary, is_own_baseline ? std::optional(1.0) : std::nullopt, simulated});
}

std::string results_json(const Results& results) {
  parser::Json document{{"format", kFormatVersion}};
  document.update(outcome_json(analysis::outcome_of(results)));
  document.update(parser::header_json(results));
  std::string text = json_text(document);
  if (results.cases.empty()) return text;
  // Case by case, and into room that is taken once: a fleet's text alone is hundreds of megabytes.
  text.resize(text.rfind(']'));
  const std::vector<Row> rows = analysis::make_rows(results);
  for (const auto& row : rows) {
    const std::string line = json_line(row);
    if (&row == &rows.front()) text.reserve(text.size() + std::min<Bytes>(2 * line.size() * rows.size(), kGiB));
    text.append(&row == &rows.front() ? "\n    " : ",\n    ").append(line);
  }
  text += "\n  ]\n}\n";
  return text;
}

}  // namespace xferlab::reporter
