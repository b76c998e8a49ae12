#pragma once

#include <string>

namespace xferlab::reporter {

/// A JSON Schema of descriptions, for editors. It has the usual spelling of each key and word; the parser takes more.
std::string description_schema();
/// Every key with its help and its default, for people.
std::string keys_text();

}  // namespace xferlab::reporter
