#pragma once

#include "interop/dropin.hpp"

namespace xferlab::interop::dropin::tb {

/// TransferBench's command line: nothing, or a file, a preset, `cmdline` or `dryrun`, and then the bytes of a transfer.
Answer answer(const Invocation& invocation);
std::string error_text(const std::exception& error);

}  // namespace xferlab::interop::dropin::tb
