#pragma once

// Keeps a command from reading a file that it is going to replace. Whatever opens a user's file asks here first.

#include <filesystem>
#include <functional>

#include "base/error.hpp"

namespace xferlab::parser {

class InputIsOutput : public InputError {
  using InputError::InputError;
};

/// For the rest of the process. It must be called before any thread reads files.
void declare_output(const std::filesystem::path& path);
/// Throws InputIsOutput if the file is a declared output, under any name or link.
void require_not_output(const std::filesystem::path& input);
/// Lets `read` open the outputs, to see what would be replaced.
void inspect_outputs(const std::function<void()>& read);

}  // namespace xferlab::parser
