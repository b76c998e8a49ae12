#pragma once

#include "model/description.hpp"
#include "parser/documents/source.hpp"

namespace xferlab::interop::msccl {

/// An MSCCL schedule as one test with a goal. Throws InputError.
Description read_schedule(const parser::Source& source);

}  // namespace xferlab::interop::msccl
