#include "parser/hosts_file.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.hpp"
#include "parser/documents/file_kinds.hpp"
#include "parser/documents/pasted_text.hpp"
#include "parser/documents/words.hpp"

namespace xferlab::parser {
namespace {

constexpr std::size_t kMostListedHosts = 200'000;
constexpr std::size_t kLongestHostName = 253;
constexpr Bytes kLargestHostsFile = 16 * kMiB;

/// A name, or several that brackets stand for.
struct HostPattern {
  std::string text;
  SourceLocation where;
};

[[noreturn]] void reject_too_many_hosts(const SourceLocation& where) {
  throw InputError(where, fmt::format("the file names more hosts than the limit of {}", kMostListedHosts));
}

/// A line's words, which a comma between brackets does not end.
std::vector<HostPattern> host_words(std::string_view line, SourceLocation where) {
  constexpr std::string_view kSeparators = " \t,;\"'";
  std::vector<HostPattern> words;
  bool in_word = false;
  bool in_brackets = false;
  for (const char c : line.substr(0, line.find('#'))) {
    ++where.column;
    if (c == '[' || c == ']') in_brackets = c == '[';
    const bool belongs = in_brackets || kSeparators.find(c) == std::string_view::npos;
    if (belongs && !in_word) words.push_back({"", where});
    if (words.size() > kMostListedHosts) reject_too_many_hosts(where);
    if (belongs) words.back().text += c;
    in_word = belongs;
  }
  return words;
}

/// Leaves out what launchers and slurm.conf add to a name: "slots=8", "user@", ":8" and "NodeName=".
std::vector<HostPattern> host_patterns(std::vector<HostPattern> words) {
  std::vector<HostPattern> patterns;
  for (auto& word : words) {
    std::string& text = word.text;
    if (const std::size_t equals = text.find('='); equals != std::string::npos) {
      if (!patterns.empty()) break;
      if (lower_case(text.substr(0, equals)) != "nodename")
        throw InputError(word.where, fmt::format("expected a host's name before '{}'", text));
      text.erase(0, equals + 1);
      if (lower_case(text) == "default") break;
    }
    text.erase(0, text.find('@') + 1);
    if (const std::size_t colon = text.rfind(':'); colon != std::string::npos && to_unsigned(text.substr(colon + 1)))
      text.resize(colon);
    patterns.push_back(std::move(word));
  }
  return patterns;
}

/// "001-003,7", each as wide as the start of its range.
std::vector<std::string> host_numbers(std::string_view ranges, const SourceLocation& where) {
  std::vector<std::string> numbers;
  for (const auto range : split(ranges, ',')) {
    const auto ends = split(range, '-');
    const auto first = to_unsigned(trim(ends.front()));
    const auto last = to_unsigned(trim(ends.back()));
    if (!first || !last || ends.size() > 2 || *last < *first)
      throw InputError(where,
                       fmt::format("expected rising numbers in brackets, as in node[001-128,130], not '{}'", range));
    if (*last - *first >= kMostListedHosts - numbers.size()) reject_too_many_hosts(where);
    for (std::uint64_t i = 0; i <= *last - *first; ++i)
      numbers.push_back(fmt::format("{:0{}}", *first + i, std::min(trim(ends.front()).size(), kLongestHostName + 1)));
  }
  return numbers;
}

void require_host_name(const std::string& name, const SourceLocation& where) {
  const std::string lower = lower_case(name);
  if (name.size() > kLongestHostName)
    throw InputError(where, fmt::format("a host's name has at most {} characters", kLongestHostName));
  if (lower.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789.-_") != std::string::npos ||
      lower.find_first_not_of(".-_") != 0)
    throw InputError(where, fmt::format("'{}' is not a host's name; start a comment with '#'", name));
  if (std::ranges::count(name, '.') == 3 && name.find_first_not_of("0123456789.") == std::string::npos)
    throw InputError(where, fmt::format("{} is an address, and results record only the names of hosts", name));
}

std::vector<std::string> expand_hosts(const HostPattern& pattern) {
  std::vector<std::string> names{""};
  for (std::string_view rest = pattern.text; !rest.empty() && names.back().size() <= kLongestHostName;) {
    const std::size_t open = rest.find('[');
    const std::size_t close = rest.find(']', open);
    if (open != std::string_view::npos && close == std::string_view::npos)
      throw InputError(pattern.where, "a '[' is not closed");
    const std::vector<std::string> numbers = open == std::string_view::npos
                                                 ? std::vector<std::string>{""}
                                                 : host_numbers(rest.substr(open + 1, close - open - 1), pattern.where);
    if (names.size() * numbers.size() > kMostListedHosts) reject_too_many_hosts(pattern.where);
    const std::string_view letters = rest.substr(0, std::min(open, kLongestHostName + 1));
    std::vector<std::string> longer;
    longer.reserve(names.size() * numbers.size());
    for (const auto& name : names) {
      for (const auto& number : numbers) longer.push_back(fmt::format("{}{}{}", name, letters, number));
    }
    names = std::move(longer);
    rest = open == std::string_view::npos ? "" : rest.substr(close + 1);
  }
  for (const auto& name : names) require_host_name(name, pattern.where);
  return names;
}

/// Several words on a line are hosts only if they cannot be a title, or the columns of a table.
void require_one_column(const std::vector<HostPattern>& line, bool is_only_line) {
  const auto has = [](const char* characters) {
    return [characters](const HostPattern& one) { return one.text.find_first_of(characters) != std::string::npos; };
  };
  if (line.size() < 2 || is_only_line ||
      (std::ranges::any_of(line, has("[")) && std::ranges::all_of(line, has("0123456789"))))
    return;
  throw InputError(line[1].where, fmt::format("'{}' may be a second host, or a column of a table; give one name to a "
                                              "line, and start a comment with '#'",
                                              line[1].text));
}

std::vector<std::string> listed_hosts(const Source& source) {
  if (source->text.size() > kLargestHostsFile)
    throw InputError({source}, fmt::format("a list of hosts is over the limit of {}", format_size(kLargestHostsFile)));
  std::vector<std::vector<HostPattern>> lines;
  std::size_t count = 0;
  SourceLocation where{source};
  for (const auto line : split(source->text, '\n')) {
    ++where.line;
    auto patterns = host_patterns(host_words(plain_line(line), where));
    const bool is_heading =
        lines.empty() && patterns.size() == 1 &&
        is_among(lower_case(patterns.front().text), "host hosts hostname hostnames name node nodes nodelist nodename");
    if (patterns.empty() || is_heading) continue;
    count += patterns.size();
    if (count > kMostListedHosts) reject_too_many_hosts(patterns.back().where);
    lines.push_back(std::move(patterns));
  }
  std::vector<std::string> hosts;
  for (const auto& line : lines) {
    for (const auto& pattern : line) {
      std::ranges::move(expand_hosts(pattern), std::back_inserter(hosts));
      if (hosts.size() > kMostListedHosts) reject_too_many_hosts(pattern.where);
    }
    require_one_column(line, lines.size() == 1);
  }
  if (hosts.empty()) throw InputError({source}, "the file names no host");
  return hosts;
}

}  // namespace

std::vector<std::string> read_hosts_file(const Source& source) {
  return read_expecting({FileRole::named}, source->name, source->text, [&source] { return listed_hosts(source); });
}

}  // namespace xferlab::parser
