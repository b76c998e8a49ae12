#pragma once

#include <filesystem>
#include <memory>

#include "executor/engines/catalog.hpp"
#include "executor/engines/gpu/runtime.hpp"
#include "executor/engines/nic/driver.hpp"
#include "executor/engines/sdma/driver.hpp"
#include "machine/gpu_test_data.hpp"
#include "machine/machine.hpp"
#include "machine/sensors.hpp"
#include "machine/system_files.hpp"
#include "machine/visible_devices.hpp"

namespace xferlab::machine {

/// Where discovery looks. Tests substitute their own.
struct LocalSources {
  std::filesystem::path root = "/";
  /// Throws RunError with the cause.
  std::function<std::unique_ptr<executor::GpuRuntime>(Vendor)> open_runtime = open_runtime_module;

  std::function<std::unique_ptr<executor::KfdDriver>()> open_kfd = open_kfd_module;
  executor::RingSizes ring_sizes = {};
  std::function<std::unique_ptr<executor::NicDriver>()> open_nics = open_verbs_module;
  Variables variables = own_variable;
  std::function<SymbolFinder(Vendor)> management = management_library;
  std::function<std::unique_ptr<GpuTestData>(Vendor, executor::GpuRuntime&)> open_test_data = open_test_data_module;
  bool looks_for_gpus = true;
  std::function<std::string(EngineKind)> objection = {};  // as in Drivers

  static std::unique_ptr<executor::GpuRuntime> open_runtime_module(Vendor vendor);
  static std::unique_ptr<GpuTestData> open_test_data_module(Vendor vendor, executor::GpuRuntime& runtime);
  static std::unique_ptr<executor::KfdDriver> open_kfd_module();
  static std::unique_ptr<executor::NicDriver> open_verbs_module();
  static std::optional<std::string> own_variable(const char* name);
};

/// Those of the machine that is called `local`.
LocalSources& usual_sources();

std::unique_ptr<Machine> open_local_machine(const LocalSources& sources = usual_sources());

}  // namespace xferlab::machine
