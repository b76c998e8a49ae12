#include <fmt/format.h>

#include <algorithm>

#include "reporter/groups.hpp"
#include "reporter/scorecard.hpp"

namespace xferlab::reporter {
namespace {

using State = Check::State;

std::string xml_escaped(std::string_view text) {
  constexpr std::string_view kSpecial = "<>&\"'";
  constexpr std::array<std::string_view, 5> kEntities{"&lt;", "&gt;", "&amp;", "&quot;", "&apos;"};
  std::string result;
  for (const char c : printable(text)) {
    const std::size_t special = kSpecial.find(c);
    result += special == std::string_view::npos ? std::string_view(&c, 1) : kEntities.at(special);
  }
  return result;
}

template <class Checks>
std::string count_attributes(const Checks& checks) {
  const auto count = [&checks](State state) { return std::ranges::count(checks, state, &Check::state); };
  return fmt::format(R"(tests="{}" failures="{}" errors="{}" skipped="{}")", checks.size(), count(State::failure),
                     count(State::error), count(State::skipped));
}

std::string properties_xml(const Scorecard& card) {
  std::vector<Field> properties{
      {"verdict", card.outcome.word()}, {"summary", card.outcome.summary}, {"simulated", card.simulated}};
  if (card.started) properties.push_back({"started", format_moment(*card.started)});
  std::string xml = "    <properties>\n";
  for (const auto& [name, value] : properties)
    xml += fmt::format("      <property name=\"{}\" value=\"{}\"/>\n", name, xml_escaped(to_string(value)));
  return xml + "    </properties>\n";
}

std::string testcase_xml(const Check& check, bool simulated) {
  const std::string start =
      fmt::format(R"(    <testcase classname="{}" name="{}")", xml_escaped(check.suite), xml_escaped(check.name));
  if (check.state == State::passed && check.message.empty()) return start + "/>\n";
  const std::string message = (simulated ? "SIMULATED: " : "") + check.message;
  const auto lines = split(message, '\n');
  std::string body;
  for (const auto line : lines) body += (body.empty() ? "" : "\n") + xml_escaped(line);
  if (check.state == State::passed)
    return fmt::format("{}>\n      <system-out>{}</system-out>\n    </testcase>\n", start, body);
  const char* failed = check.state == State::error ? "error" : "failure";
  return fmt::format("{0}>\n      <{1} message=\"{2}\">{3}</{1}>\n    </testcase>\n", start,
                     check.state == State::skipped ? "skipped" : failed, xml_escaped(lines.front()), body);
}

}  // namespace

std::string scorecard_as_junit(const Scorecard& card) {
  std::vector<Check> checks = card.checks;
  // The file fails whenever the command does, even if no one check is to blame.
  const auto fails = [](const Check& check) { return check.state == State::failure || check.state == State::error; };
  if (card.outcome.code != analysis::ExitCode::fine && std::ranges::none_of(checks, fails))
    checks.push_back({"findings", kWholeRun, State::error, card.outcome.summary});
  std::string xml = fmt::format("<?xml version=\"1.0\" encoding=\"utf-8\"?>\n<testsuites name=\"xferlab {}{}\" {}>\n",
                                card.command, card.simulated ? " (SIMULATED)" : "", count_attributes(checks));
  for (const auto& suite : group_by(checks, &Check::suite)) {
    xml += fmt::format("  <testsuite name=\"{}\" {}>\n{}", xml_escaped(suite.front()->suite), count_attributes(suite),
                       properties_xml(card));
    for (const Check* check : suite) xml += testcase_xml(*check, card.simulated);
    xml += "  </testsuite>\n";
  }
  return xml + "</testsuites>\n";
}

}  // namespace xferlab::reporter
