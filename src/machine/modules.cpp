#include "machine/modules.hpp"

#include <dlfcn.h>
#include <fmt/format.h>

#include <filesystem>

namespace xferlab {

void* module_symbol(const std::string& name, const char* symbol) {
  namespace fs = std::filesystem;
  std::error_code ignored;
  const fs::path home = fs::read_symlink("/proc/self/exe", ignored).parent_path();
  const std::string file = fmt::format("libxferlab-{}.so", name);
  for (const auto& path : {home / file, home / XFERLAB_MODULE_FOLDER / file}) {
    if (!fs::exists(path, ignored)) continue;
    void* module = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
    void* found = module != nullptr ? dlsym(module, symbol) : nullptr;
    if (found == nullptr)
      throw RunError(fmt::format("cannot load {}: {}", file, dlerror()));  // NOLINT(concurrency-mt-unsafe)
    return found;
  }
  throw RunError(fmt::format("this build has no {} module; install that SDK and build again", name));
}

}  // namespace xferlab
