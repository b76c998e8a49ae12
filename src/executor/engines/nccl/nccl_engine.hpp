#pragma once

#include "executor/engines/engine.hpp"
#include "executor/engines/gpu/runtime.hpp"
#include "executor/engines/nccl/library.hpp"

namespace xferlab::executor::nccl {

std::unique_ptr<Engine> make_engine(Library library, GpuRuntime& runtime);

}  // namespace xferlab::executor::nccl
