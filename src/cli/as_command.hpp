#pragma once

#include <optional>
#include <span>
#include <string>

#include "cli/manual.hpp"

namespace xferlab::cli {

/// Acts as another program, if `arguments` (with the program's path first) are `as NAME ...` or come from a link that
/// has that program's name. It gives that program's exit code.
std::optional<int> act_as_another(std::span<const std::string> arguments);

/// The other programs have their own grammars, so `as` takes only these few flags out of the arguments.
CommandHelp as_command_help();

}  // namespace xferlab::cli
