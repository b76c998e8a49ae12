#pragma once

// The files that nccl-tests writes with -J, and rccl-tests with -Z csv or -Z json.

#include "interop/nccl_tests/table.hpp"
#include "parser/documents/source.hpp"

namespace xferlab::interop::nccl_tests {

/// By the start of its text.
bool is_report(std::string_view text);
Log read_report(const parser::Source& source);

}  // namespace xferlab::interop::nccl_tests
