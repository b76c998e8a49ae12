#pragma once

// What the programs of nccl-tests and rccl-tests print, with any prefix on its lines and other output among them.

#include "interop/nccl_tests/table.hpp"
#include "parser/documents/source.hpp"

namespace xferlab::interop::nccl_tests {

/// Whether it has one of their opening lines or their table's heading.
bool is_printout(std::string_view text);
Log read_printout(const parser::Source& source);

}  // namespace xferlab::interop::nccl_tests
