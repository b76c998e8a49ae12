#pragma once

#include <optional>
#include <string>

namespace xferlab::jobs {

/// False, with `errno` set, unless all of it was written.
bool write_all(int descriptor, std::string_view text);
/// A device or a pipe, which is written to and not replaced.
bool is_special(const std::string& path);

/// "xferlab-" and random digits. Containers that share a folder often have the same process id.
std::string unique_file_name();

/// Throws InputError unless the file can be written, so that a long run is not lost at its end. From then on
/// the command cannot read it.
void reserve_output(const std::string& path);
/// Replaces the file in one step. Throws RunError, leaving any old file as it was.
void replace_file(const std::string& path, const std::string& text);

/// Where the results of a run in which nothing ran go, if `output` holds better ones.
inline std::string failed_run_path(const std::string& output) { return output + ".failed"; }
/// That path, if the latest run to `output` has left its results there.
std::optional<std::string> failed_run_beside(const std::string& output);

}  // namespace xferlab::jobs
