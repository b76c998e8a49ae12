#pragma once

// NVML and AMD SMI, loaded at run time. Only calls that read are used, so no setting of a GPU is touched.

#include <functional>

#include "machine/machine.hpp"
#include "machine/system_files.hpp"

namespace xferlab::machine {

/// Finds a library's function by name; null if there is none.
using SymbolFinder = std::function<void*(const char*)>;

/// The vendor's management library. It finds nothing if the library is not installed.
SymbolFinder management_library(Vendor vendor);

/// The status that one of its functions gives, which in both libraries is 0 for success; -1 if there is no such
/// function.
template <class... Arguments>
int status_of(const SymbolFinder& library, const char* name, Arguments... arguments) {
  void* function = library(name);
  return function != nullptr ? reinterpret_cast<int (*)(Arguments...)>(function)(arguments...) : -1;
}

/// Null if the library is missing or does not start.
std::unique_ptr<Sensors> open_sensors(Vendor vendor, const SymbolFinder& library, const std::vector<GpuInfo>& gpus);

}  // namespace xferlab::machine
