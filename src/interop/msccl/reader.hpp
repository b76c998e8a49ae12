#pragma once

#include "model/description.hpp"
#include "parser/documents/source.hpp"

namespace xferlab::msccl {

/// An MSCCL schedule as one test with a goal. Throws InputError.
Description read_schedule(const Source& source);

}  // namespace xferlab::msccl
