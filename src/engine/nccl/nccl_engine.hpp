#pragma once

#include "engine/engine.hpp"
#include "engine/gpu/runtime.hpp"
#include "engine/nccl/library.hpp"

namespace xferlab::nccl {

std::unique_ptr<Engine> make_engine(Library library, GpuRuntime& runtime);

}  // namespace xferlab::nccl
