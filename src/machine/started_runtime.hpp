#pragma once

#include <optional>

#include "machine/system_files.hpp"

namespace xferlab::machine {

/// Whose GPU runtime this process has started, if any. It starts none, since a process that has cannot fork safely, and
/// it is quick enough to ask before every copy.
std::optional<Vendor> started_runtime();

}  // namespace xferlab::machine
