#pragma once

// Only the name of the type, since its definition is slow to compile.

#include <nlohmann/json_fwd.hpp>
#include <string>
#include <string_view>

namespace xferlab::parser {

using Json = nlohmann::ordered_json;

/// Bytes that are not UTF-8 are replaced.
std::string one_line(const Json& value);
/// It may have comments.
bool is_json(std::string_view text);

}  // namespace xferlab::parser
