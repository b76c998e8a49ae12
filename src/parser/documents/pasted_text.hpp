#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace xferlab::parser {

/// Another tool's output is copied from terminals, with their colours, and from web pages, with their hard spaces.
std::string plain_line(std::string_view line);

/// The first so many.
std::vector<std::string_view> words_of(std::string_view line, std::size_t most = std::string_view::npos);

}  // namespace xferlab::parser
