#pragma once

#include <filesystem>
#include <memory>

#include "engine/gpu/runtime.hpp"
#include "machine/system_files.hpp"

namespace xferlab {

/// Where discovery looks. Tests substitute their own.
struct LocalSources {
  std::filesystem::path root = "/";
  /// Throws RunError with the cause.
  std::function<std::unique_ptr<GpuRuntime>(Vendor)> open_runtime = open_runtime_module;

  static std::unique_ptr<GpuRuntime> open_runtime_module(Vendor vendor);
};

std::unique_ptr<Machine> open_local_machine(const LocalSources& sources = {});

}  // namespace xferlab
