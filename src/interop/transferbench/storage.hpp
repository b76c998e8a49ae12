#pragma once

#include "model/description.hpp"

namespace xferlab::interop::transferbench {

/// Gives a test whose transfers use S its `disks`: for each entry of TB_STORAGE_PATHS, the folder that it is in. The
/// entries themselves are never opened.
void add_disks(Test& test, Description& description);

/// What `S*` ranges over.
std::size_t storage_count();

}  // namespace xferlab::interop::transferbench
