#pragma once

#include <nlohmann/json.hpp>
#include <string>
#include <vector>

#include "analysis/outcome.hpp"

namespace xferlab {

using Json = nlohmann::ordered_json;

void add_fields(Json& object, const std::vector<Field>& fields);
Json fields_json(const std::vector<Field>& fields);
Json machine_json(const MachineRecord& machine);
Json omissions_json(const std::vector<Omission>& omissions);
Json findings_json(const std::vector<Finding>& findings);
/// The members that lead a document: `verdict`, `exit_code` and `summary`.
Json outcome_json(const Outcome& outcome);

/// A line for each member, and for each item of a member that is a list, which keeps files short and easy to diff.
std::string json_text(const Json& document);

}  // namespace xferlab
