#pragma once

#include "interop/dropin.hpp"

namespace xferlab::interop::dropin::nvb {

Answer answer(const Invocation& invocation);

}  // namespace xferlab::interop::dropin::nvb
