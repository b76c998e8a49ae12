#pragma once

#include "interop/dropin.hpp"

namespace xferlab::dropin::nvb {

Answer answer(const Invocation& invocation);

}  // namespace xferlab::dropin::nvb
