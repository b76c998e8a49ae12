#include "cli/reference.hpp"

#include "model/columns.hpp"
#include "parser/description_reader.hpp"
#include "parser/documents/source.hpp"
#include "parser/keys.hpp"
#include "parser/presets.hpp"

#include <fmt/ranges.h>
#include <algorithm>
#include <map>

namespace xferlab::cli {
namespace {

const char* scope_mark(KeyScope scope) {
  if (scope == KeyScope::test) return "";
  return scope == KeyScope::step ? " (S)" : " (T)";
}

reporter::Section settings_section(Role role, std::string title, std::string meaning) {
  reporter::Grid grid = reporter::headed_grid({"Key", "Default", "Meaning"});
  for (const Key& key : parser::all_keys()) {
    if (key.role != role) continue;
    const std::string words = key.words.empty() ? "" : fmt::format(". One of: {}", fmt::join(key.words, ", "));
    reporter::add_row(grid, {fmt::format("{}{}", key.name, scope_mark(key.scope)), std::string(key.default_value),
                             std::string(key.help) + words});
  }
  return {std::move(title), std::move(meaning), {std::move(grid)}, {}};
}

reporter::Section columns_section() {
  reporter::Grid grid = reporter::headed_grid({"Column", "Type", "Meaning"});
  for (const ResultColumn& column : all_columns())
    reporter::add_row(grid, {fmt::format("{}{}", column.name, column.expectations.order != 0 ? " (B)" : ""),
                             name_of(column.type), std::string(column.meaning)});
  return {"Columns of results",
          "CSV has these in this order, and JSON and the library by name. The key expect can judge one marked (B).",
          {std::move(grid)},
          {}};
}

/// An option that means the same to several commands is listed once.
std::vector<reporter::Section> command_sections(const ProgramHelp& program) {
  reporter::Grid commands = reporter::headed_grid({"Command", "Job", "Does"});
  std::map<std::pair<std::string, std::string>, std::vector<std::string>> users;
  for (const auto& command : program.commands) {
    std::string usage = command.name;
    for (const auto& [name, value, help, choices] : command.options) {
      if (!name.starts_with('-')) usage += " " + name;
      users[{value.empty() ? name : fmt::format("{} {}", name, value), help}].push_back(command.name);
    }
    reporter::add_row(commands, {usage, command.job, command.help});
  }
  reporter::Grid options = reporter::headed_grid({"Option", "Of", "Meaning"});
  for (const auto& [option, names] : users)
    reporter::add_row(options, {option.first, fmt::format("{}", fmt::join(names, ", ")), option.second});
  return {{"Commands", "", {std::move(commands)}, {}}, {"Options and operands", "", {std::move(options)}, {}}};
}

}  // namespace

reporter::Grid preset_grid() {
  std::multimap<std::string, std::pair<std::string, std::string>> by_job;
  for (const auto& preset : parser::all_presets()) {
    const std::string name(preset.name);
    const std::string_view alias = parser::preset_alias(name);
    const Description description = parser::parse_description(parser::make_source(name, preset.text));
    by_job.emplace(description.job,
                   std::pair(alias.empty() ? name : fmt::format("{} ({})", name, alias), description.summary));
  }
  reporter::Grid grid = reporter::headed_grid({"Preset", "Job", "Runs"});
  for (const auto& [job, preset] : by_job) reporter::add_row(grid, {preset.first, job, preset.second});
  return grid;
}

reporter::Page reference_page(const ProgramHelp& program) {
  reporter::Page page{"Commands, keys and presets",
                      false,
                      command_sections(program),
                      {"This page is the output of: xferlab man --format md"}};
  reporter::Grid structure = reporter::headed_grid({"Key", "Where", "Meaning"});
  for (const auto& key : parser::structure_keys())
    reporter::add_row(structure, {std::string(key.name), std::string(key.where), std::string(key.help)});
  page.sections.push_back({"The keys that give a description its shape", "", {std::move(structure)}, {}});
  page.sections.push_back(
      settings_section(Role::work, "Settings of the work",
                       "These say what is moved, so cases that differ in one are never compared. A list sweeps any "
                       "setting, and one marked (T) can also be set on a transfer or a step, and one marked (S) on a "
                       "step with a pattern."));
  page.sections.push_back(
      settings_section(Role::method, "Settings of the method",
                       "These say how it is moved. Cases that differ only in these share a baseline."));
  page.sections.push_back(
      settings_section(Role::measurement, "Settings of the measurement", "These say how it is timed and judged."));
  page.sections.push_back(columns_section());
  page.sections.push_back({"Presets", "", {preset_grid()}, {}});
  return page;
}

}  // namespace xferlab::cli
