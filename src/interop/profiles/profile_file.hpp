#pragma once

#include "parser/documents/input_file.hpp"
#include "parser/documents/source.hpp"

namespace xferlab::traces {

// The source of a profile holds the profile itself. Its text, which results embed, is only a few lines that identify
// it.

/// In a format that can be replayed.
bool is_profile(const InputFile& file);
Source read_profile(InputFile& file);
/// The source itself, unless its text is a profile.
Source with_profile_read(const Source& source);

}  // namespace xferlab::traces
