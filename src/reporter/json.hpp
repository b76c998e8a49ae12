#pragma once

#include <string>

#include "analysis/outcome.hpp"
#include "parser/results_file.hpp"

namespace xferlab {

/// The members that lead a document: `verdict`, `exit_code` and `summary`.
Json outcome_json(const Outcome& outcome);

/// A line for each member, and for each item of a member that is a list, which keeps files short and easy to diff.
std::string json_text(const Json& document);

}  // namespace xferlab
