#pragma once

#include "model/profile.hpp"
#include "parser/documents/input_file.hpp"

namespace xferlab::interop::traces {

inline bool is_sqlite(std::string_view head) { return head.starts_with("SQLite format 3"); }

/// What `nsys export --type sqlite` writes. A build without SQLite refuses it.
Profile read_nsight_export(parser::InputFile& file);

}  // namespace xferlab::interop::traces
