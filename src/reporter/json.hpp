#pragma once

#include <string>

#include "analysis/outcome.hpp"
#include "parser/results_file.hpp"
#include "parser/saved_values.hpp"

namespace xferlab::reporter {

/// The members that lead a document: `verdict`, `exit_code` and `summary`.
parser::Json outcome_json(const analysis::Outcome& outcome);

/// A line for each member, and for each item of a member that is a list, which keeps files short and easy to diff.
std::string json_text(const parser::Json& document);

}  // namespace xferlab::reporter
