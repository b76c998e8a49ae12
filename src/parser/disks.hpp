#pragma once

#include "model/key.hpp"
#include "model/schedule.hpp"

namespace xferlab::parser {

/// The key `disks`.
Key disks_key();

/// Throws InputError if a buffer is on a disk to which `disks` gives no folder.
void require_named_disks(const Schedule& schedule, const Method& method, const SourceLocation& test);

}  // namespace xferlab::parser
