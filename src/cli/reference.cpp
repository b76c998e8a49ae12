#include "cli/reference.hpp"

#include "model/columns.hpp"
#include "parser/description_reader.hpp"
#include "parser/documents/source.hpp"
#include "parser/keys.hpp"
#include "parser/presets.hpp"

#include <fmt/ranges.h>
#include <algorithm>
#include <map>

namespace xferlab {
namespace {

Section settings_section(Role role, std::string title, std::string meaning) {
  Grid grid = headed_grid({"Key", "Default", "Meaning"});
  for (const Key& key : all_keys()) {
    if (key.role != role) continue;
    const std::string words = key.words.empty() ? "" : fmt::format(". One of: {}", fmt::join(key.words, ", "));
    add_row(grid, {fmt::format("{}{}", key.name, key.scope == KeyScope::transfer ? " (T)" : ""),
                   std::string(key.default_value), std::string(key.help) + words});
  }
  return {std::move(title), std::move(meaning), {std::move(grid)}, {}};
}

Section columns_section() {
  Grid grid = headed_grid({"Column", "Type", "Meaning"});
  for (const ResultColumn& column : all_columns())
    add_row(grid, {fmt::format("{}{}", column.name, column.bounds.order != 0 ? " (B)" : ""), name_of(column.type),
                   std::string(column.meaning)});
  return {"Columns of results",
          "CSV has these in this order, and JSON and the library by name. The key expect can bound one marked (B).",
          {std::move(grid)},
          {}};
}

/// An option that means the same to several commands is listed once.
std::vector<Section> command_sections(const ProgramHelp& program) {
  Grid commands = headed_grid({"Command", "Job", "Does"});
  std::map<std::pair<std::string, std::string>, std::vector<std::string>> users;
  for (const auto& command : program.commands) {
    std::string usage = command.name;
    for (const auto& [name, value, help] : command.options) {
      if (!name.starts_with('-')) usage += " " + name;
      users[{value.empty() ? name : fmt::format("{} {}", name, value), help}].push_back(command.name);
    }
    add_row(commands, {usage, command.job, command.help});
  }
  Grid options = headed_grid({"Option", "Of", "Meaning"});
  for (const auto& [option, names] : users)
    add_row(options, {option.first, fmt::format("{}", fmt::join(names, ", ")), option.second});
  return {{"Commands", "", {std::move(commands)}, {}}, {"Options and operands", "", {std::move(options)}, {}}};
}

}  // namespace

Grid preset_grid() {
  std::multimap<std::string, std::pair<std::string, std::string>> by_job;
  for (const auto& preset : all_presets()) {
    const std::string name(preset.name);
    const std::string_view alias = preset_alias(name);
    const Description description = parse_description(make_source(name, preset.text));
    by_job.emplace(description.job,
                   std::pair(alias.empty() ? name : fmt::format("{} ({})", name, alias), description.summary));
  }
  Grid grid = headed_grid({"Preset", "Job", "Runs"});
  for (const auto& [job, preset] : by_job) add_row(grid, {preset.first, job, preset.second});
  return grid;
}

Page reference_page(const ProgramHelp& program) {
  Page page{"Commands, keys and presets",
            false,
            command_sections(program),
            {"This page is the output of: xferlab man --format md"}};
  Grid structure = headed_grid({"Key", "Where", "Meaning"});
  for (const auto& key : structure_keys())
    add_row(structure, {std::string(key.name), std::string(key.where), std::string(key.help)});
  page.sections.push_back({"The keys that give a description its shape", "", {std::move(structure)}, {}});
  page.sections.push_back(
      settings_section(Role::work, "Settings of the work",
                       "These say what is moved, so cases that differ in one are never compared. A list sweeps any "
                       "setting, and one marked (T) can also be set on a transfer."));
  page.sections.push_back(
      settings_section(Role::method, "Settings of the method",
                       "These say how it is moved. Cases that differ only in these share a baseline."));
  page.sections.push_back(
      settings_section(Role::measurement, "Settings of the measurement", "These say how it is timed and judged."));
  page.sections.push_back(columns_section());
  page.sections.push_back({"Presets", "", {preset_grid()}, {}});
  return page;
}

}  // namespace xferlab
