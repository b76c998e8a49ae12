#include <algorithm>
#include <boost/property_tree/ptree.hpp>
#include <boost/property_tree/xml_parser.hpp>
#include <map>
#include <sstream>

#include "reporter/scorecard.hpp"

namespace xferlab::reporter {
namespace {

using Element = boost::property_tree::ptree;
using State = Check::State;

void set_attribute(Element& element, const std::string& name, std::string_view text) {
  element.put("<xmlattr>." + name, printable(text));
}

void set_counts(Element& element, const std::vector<const Check*>& checks) {
  set_attribute(element, "tests", std::to_string(checks.size()));
  for (const auto& [name, state] :
       {std::pair("failures", State::failure), {"errors", State::error}, {"skipped", State::skipped}})
    set_attribute(element, name, std::to_string(std::ranges::count(checks, state, &Check::state)));
}

void add_properties(const Scorecard& card, Element& suite) {
  std::vector<Field> properties{
      {"verdict", card.outcome.word()}, {"summary", card.outcome.summary}, {"simulated", card.simulated}};
  if (card.started) properties.push_back({"started", format_moment(*card.started)});
  for (const auto& [name, value] : properties) {
    Element& property = suite.add_child("properties.property", {});
    set_attribute(property, "name", name);
    set_attribute(property, "value", to_string(value));
  }
}

void add_case(const Check& check, bool simulated, Element& suite) {
  Element& element = suite.add_child("testcase", {});
  set_attribute(element, "classname", check.suite);
  set_attribute(element, "name", check.name);
  const std::string message = (simulated ? "SIMULATED: " : "") + check.message;
  std::string lines;
  for (const auto line : split(message, '\n')) lines += (lines.empty() ? "" : "\n") + printable(line);
  if (check.state == State::passed) {
    if (!check.message.empty()) element.put("system-out", lines);
    return;
  }
  const char* failed = check.state == State::error ? "error" : "failure";
  set_attribute(element.put(check.state == State::skipped ? "skipped" : failed, lines), "message",
                split(message, '\n').front());
}

}  // namespace

std::string scorecard_as_junit(const Scorecard& card) {
  std::vector<const Check*> all;
  all.reserve(card.checks.size() + 1);
  for (const auto& check : card.checks) all.push_back(&check);
  // The file fails whenever the command does, even if no one check is to blame.
  const Check whole{"findings", kWholeRun, State::error, card.outcome.summary};
  const auto fails = [](const Check* check) { return check->state == State::failure || check->state == State::error; };
  if (card.outcome.code != analysis::ExitCode::fine && std::ranges::none_of(all, fails)) all.push_back(&whole);

  std::vector<std::string_view> order;
  std::map<std::string_view, std::vector<const Check*>> suites;
  for (const Check* check : all) {
    if (suites[check->suite].empty()) order.push_back(check->suite);
    suites[check->suite].push_back(check);
  }
  Element document;
  Element& root = document.add_child("testsuites", {});
  set_attribute(root, "name", "xferlab " + card.command + (card.simulated ? " (SIMULATED)" : ""));
  set_counts(root, all);
  for (const auto name : order) {
    Element& suite = root.add_child("testsuite", {});
    set_attribute(suite, "name", name);
    set_counts(suite, suites[name]);
    add_properties(card, suite);
    for (const Check* check : suites[name]) add_case(*check, card.simulated, suite);
  }
  std::ostringstream text;
  write_xml(text, document, boost::property_tree::xml_writer_make_settings<std::string>(' ', 2));
  return text.str();
}

}  // namespace xferlab::reporter
