#pragma once

#include "parser/documents/input_file.hpp"
#include "parser/documents/source.hpp"

namespace xferlab::interop::traces {

// The source of a profile holds the profile itself. Its text, which results embed, is only a few lines that identify
// it.

/// In a format that can be replayed.
bool is_profile(const parser::InputFile& file);
parser::Source read_profile(parser::InputFile& file);
/// The source itself, unless its text is a profile.
parser::Source with_profile_read(const parser::Source& source);

}  // namespace xferlab::interop::traces
