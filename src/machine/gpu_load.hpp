#pragma once

#include "executor/engines/gpu/runtime.hpp"
#include "machine/machine.hpp"

namespace xferlab::machine {

/// Kernels that fill the GPU for about half a millisecond each, one behind the other. A transfer that needs compute
/// units gets them only as those blocks end, as it would beside a model's layers.
std::unique_ptr<Load> start_gpu_load(executor::GpuRuntime& runtime, Device device, LoadKind kind);

}  // namespace xferlab::machine
