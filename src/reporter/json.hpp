#pragma once

#include <nlohmann/json.hpp>
#include <string>
#include <vector>

#include "model/results.hpp"

namespace xferlab {

using Json = nlohmann::ordered_json;

void add_fields(Json& object, const std::vector<Field>& fields);
Json fields_json(const std::vector<Field>& fields);
Json machine_json(const MachineRecord& machine);
Json omissions_json(const std::vector<Omission>& omissions);

/// A line for each member, and for each item of a member that is a list, which keeps files short and easy to diff.
std::string json_text(const Json& document);

}  // namespace xferlab
