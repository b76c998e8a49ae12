#pragma once

#include <memory>
#include <string>

#include "base/error.hpp"
#include "machine/system_files.hpp"

namespace xferlab::machine {

inline const char* runtime_module(Vendor vendor) { return vendor == Vendor::amd ? "hip" : "cuda"; }

/// Finds `symbol` in the vendor module `name`, beside the program or the library, or in their folder of modules. Throws
/// RunError with the cause, such as a module that was built from other headers. A module is never unloaded, because
/// vendor runtimes leave threads and exit handlers behind.
void* module_symbol(const std::string& name, const char* symbol);

/// Calls a module's opener, which gives an owning pointer, or null and the reason.
template <class Driver>
std::unique_ptr<Driver> open_module(const std::string& name, const char* symbol) {
  std::string reason;
  std::unique_ptr<Driver> driver(reinterpret_cast<Driver* (*)(std::string&)>(module_symbol(name, symbol))(reason));
  if (!driver) throw RunError(reason);
  return driver;
}

}  // namespace xferlab::machine
