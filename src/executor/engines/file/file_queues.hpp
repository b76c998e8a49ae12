#pragma once

#include "executor/engines/catalog.hpp"
#include "executor/engines/file/file_options.hpp"
#include "executor/engines/file/storage_library.hpp"

namespace xferlab::executor {

/// Gives the library of a GPU, or throws RunError with why there is none.
using FindLibrary = std::function<const StorageLibrary&(const GpuInfo&)>;

/// Throws Unsupported if `asked` needs a library, or a direct path, that the GPU lacks. Only then is one looked for.
void require_gpu_io(GpuIo asked, const GpuInfo& info, const FindLibrary& find_library);

/// The topology and the drivers outlive it.
std::unique_ptr<Engine> file_engine(const Topology& topology, const Drivers& drivers, FindLibrary find_library);

}  // namespace xferlab::executor
