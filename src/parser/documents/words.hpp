#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace xferlab::parser {

/// The runs of letters and digits in a heading or a key, in any script and in lower case. A percent sign is a letter.
std::vector<std::string> lower_words(std::string_view text);

/// Whether `word` is one of `words`, which spaces separate.
bool is_among(std::string_view word, std::string_view words);

}  // namespace xferlab::parser
