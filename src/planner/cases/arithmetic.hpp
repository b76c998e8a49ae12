#pragma once

#include <cstdint>
#include <functional>
#include <string_view>

#include "base/error.hpp"

namespace xferlab::planner {

using NumberOfName = std::function<std::int64_t(std::string_view)>;

/// The value of whole numbers and names joined by + - * / % and brackets. `%` is never negative, and `/` goes with it.
/// Throws InputError.
std::int64_t evaluate(std::string_view expression, const NumberOfName& number_of, const SourceLocation& where);

/// The letters, digits and '_' that `text` starts with.
std::string_view leading_word(std::string_view text);

}  // namespace xferlab::planner
