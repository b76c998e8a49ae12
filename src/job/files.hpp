#pragma once

#include <string>

namespace xferlab {

/// False, with `errno` set, unless all of it was written.
bool write_all(int descriptor, std::string_view text);
/// A device or a pipe, which is written to and not replaced.
bool is_special(const std::string& path);

/// Throws InputError unless the file can be written, so that a long run is not lost at its end.
void require_writable(const std::string& path);
/// Replaces the file in one step. Throws RunError, leaving any old file as it was.
void replace_file(const std::string& path, const std::string& text);

}  // namespace xferlab
