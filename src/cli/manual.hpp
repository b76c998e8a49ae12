#pragma once

// The man page and the shells' completions, made from the same definitions as --help.

#include <string>
#include <vector>

namespace xferlab::cli {

struct OptionHelp {
  std::string name;   // an operand's has no dashes
  std::string value;  // empty for a flag
  std::string help;
  std::vector<std::string> choices = {};  // of its value, if it is one of a few words
};

struct CommandHelp {
  std::string name;
  std::string help;
  std::vector<OptionHelp> options;
  std::string job = {};
};

struct ProgramHelp {
  std::string summary;
  std::vector<CommandHelp> commands;
};

std::string help_footer();
std::string man_page(const ProgramHelp& program);
std::string completions(const ProgramHelp& program, const std::string& shell);

}  // namespace xferlab::cli
