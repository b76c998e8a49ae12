#include <fmt/format.h>
#include <fmt/ranges.h>

#include "cli/manual.hpp"
#include "interop/dropin.hpp"
#include "parser/hardware.hpp"
#include "parser/keys.hpp"
#include "parser/presets.hpp"

namespace xferlab::cli {
namespace {

template <class Words>
std::string spaced(const Words& words) {
  return fmt::format("{}", fmt::join(words, " "));
}

/// What an option's value, or an operand, can be besides a file.
std::string words_for(const OptionHelp& option) {
  if (option.value == "MACHINE") return "local " + spaced(parser::hardware().board_names());
  if (option.name == "WHAT" || option.name == "NAME" || option.name == "A_AND_B") return spaced(parser::preset_names());
  if (option.name == "PROGRAM") return spaced(interop::dropin::drop_in_names());
  if (option.name == "SHELL") return "bash zsh fish";
  std::vector<std::string> words = option.choices;
  for (const auto& key : parser::all_keys()) {
    if (option.value == "KEY=VALUE") words.push_back(std::string(key.name) + "=");
  }
  return spaced(words);
}

bool takes_files(const OptionHelp& option) { return option.value != "FORMAT" && option.value != "KEY=VALUE"; }

std::string bash(const ProgramHelp& program) {
  std::vector<std::string> names;
  std::string cases;
  for (const auto& command : program.commands) {
    names.push_back(command.name);
    std::string flags = "--help";
    std::string operands;
    for (const auto& option : command.options) {
      (option.name.starts_with('-') ? flags : operands) +=
          " " + (option.name.starts_with('-') ? option.name : words_for(option));
      if (!option.value.empty())
        cases += fmt::format("    {}:{}:*) words='{}' files={} ;;\n", command.name, option.name, words_for(option),
                             takes_files(option));
    }
    cases += fmt::format("    {0}:*:-*) words='{1}' ;;\n    {0}:*) words='{2}' files=true ;;\n", command.name, flags,
                         operands);
  }
  return fmt::format(R"sh(_xferlab() {{
  local current=${{COMP_WORDS[COMP_CWORD]}} words= files=false
  case ${{COMP_WORDS[1]}}:${{COMP_WORDS[COMP_CWORD-1]}}:$current in
{}  esac
  ((COMP_CWORD > 1)) || words='{} --help --version' files=false
  local word
  COMPREPLY=()
  while IFS= read -r word; do COMPREPLY+=("$word"); done < <(compgen -W "$words" -- "$current"; $files && compgen -f -- "$current")
  [[ ${{COMPREPLY[0]}} != *= ]] || compopt -o nospace 2>/dev/null
  $files && compopt -o filenames 2>/dev/null
  return 0
}}
complete -F _xferlab xferlab
)sh",
                     cases, spaced(names));
}

std::string fish_quoted(const std::string& text) {
  std::string quoted = "'";
  for (const char c : text) quoted += c == '\'' || c == '\\' ? std::string{'\\', c} : std::string{c};
  return quoted + "'";
}

std::string fish(const ProgramHelp& program) {
  std::string text;
  for (const auto& command : program.commands) {
    text += fmt::format("complete -c xferlab -f -n __fish_use_subcommand -a {} -d {}\n", command.name,
                        fish_quoted(command.help));
    for (const auto& option : command.options) {
      text += fmt::format("complete -c xferlab -n '__fish_seen_subcommand_from {}'", command.name);
      if (option.name.starts_with("--"))
        text += fmt::format(" -l {} -d {}", option.name.substr(2), fish_quoted(option.help));
      if (!option.value.empty()) text += takes_files(option) ? " -r" : " -x";
      const std::string words = words_for(option);
      text += words.empty() ? "\n" : fmt::format(" -a '{}'\n", words);
    }
  }
  return text;
}

}  // namespace

std::string completions(const ProgramHelp& program, const std::string& shell) {
  if (shell == "bash") return bash(program);
  if (shell == "zsh") return "autoload -U +X bashcompinit && bashcompinit\n" + bash(program);
  if (shell == "fish") return fish(program);
  throw InputError(
      fmt::format("there are no completions for '{}'{}", shell, suggestion(shell, {"bash", "zsh", "fish"})));
}

}  // namespace xferlab::cli
