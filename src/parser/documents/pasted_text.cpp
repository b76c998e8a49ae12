#include "parser/documents/pasted_text.hpp"

#include <algorithm>

namespace xferlab::parser {
namespace {

/// Of a terminal's code; 0 if none starts here. A paste may have lost or respelled the escape of one for a style.
std::size_t terminal_code_length(std::string_view text) {
  constexpr std::size_t kLongest = 32;
  for (const std::string_view start :
       {"\033[", "^[[", "\uFFFD[", "\u241B[", "\\033[", "\\x1b[", "\\u001b[", "\\e[", "["}) {
    if (!text.starts_with(start)) continue;
    const std::size_t end = text.substr(0, kLongest).find_first_not_of("0123456789;", start.size());
    if (end != std::string_view::npos && (text[end] == 'm' || text.front() == '\033')) return end + 1;
  }
  return 0;
}

}  // namespace

std::string plain_line(std::string_view line) {
  constexpr std::string_view kHardSpace = "\u00A0";
  constexpr std::string_view kPlainCharacters = "\033(B";  // a part of what `tput sgr0` prints
  std::string plain;
  while (!line.empty()) {
    if (const std::size_t code = terminal_code_length(line); code != 0) {
      line.remove_prefix(code);
    } else if (line.starts_with(kPlainCharacters)) {
      line.remove_prefix(kPlainCharacters.size());
    } else if (line.starts_with(kHardSpace)) {
      plain += ' ';
      line.remove_prefix(kHardSpace.size());
    } else {
      plain += line.front();
      line.remove_prefix(1);
    }
  }
  return plain;
}

std::vector<std::string_view> words_of(std::string_view line, std::size_t most) {
  constexpr std::string_view kBlanks = " \t";
  std::vector<std::string_view> words;
  for (std::size_t end = 0, begin = 0;
       words.size() < most && (begin = line.find_first_not_of(kBlanks, end)) != std::string_view::npos;) {
    end = std::min(line.size(), line.find_first_of(kBlanks, begin));
    words.push_back(line.substr(begin, end - begin));
  }
  return words;
}

}  // namespace xferlab::parser
