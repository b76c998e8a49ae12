#pragma once

#include <functional>

#include "model/profile.hpp"

namespace xferlab::interop::traces {

/// Gives the next piece of a text, or nothing at its end.
using NextBlock = std::function<std::string_view()>;

/// By the start of its text.
bool is_pytorch_trace(std::string_view head);
/// The JSON that PyTorch's profiler exports. Only one block of it is held at a time.
Profile read_pytorch_trace(const std::string& name, const NextBlock& next_block);

}  // namespace xferlab::interop::traces
