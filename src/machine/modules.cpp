#include "machine/modules.hpp"

#include <dlfcn.h>
#include <fmt/format.h>

#include <filesystem>

namespace xferlab {

void* module_symbol(const std::string& name, const char* symbol) {
  namespace fs = std::filesystem;
  std::error_code ignored;
  const fs::path program = fs::read_symlink("/proc/self/exe", ignored).parent_path();
  Dl_info own{};
  dladdr(reinterpret_cast<void*>(&module_symbol), &own);
  // In the program itself that name is only argv[0], which must not lead to the working folder.
  const fs::path library = fs::path(own.dli_fname).filename().string().starts_with("libxferlab")
                               ? fs::path(own.dli_fname).parent_path()
                               : program;
  const std::string file = fmt::format("libxferlab-{}.so", name);
  for (const auto& path : {library / file, library / "xferlab" / file, program / XFERLAB_MODULE_FOLDER / file}) {
    if (!fs::exists(path, ignored)) continue;
    // MPI's own plugins expect to see its symbols.
    void* module = dlopen(path.c_str(), RTLD_NOW | (name == "mpi" ? RTLD_GLOBAL : RTLD_LOCAL));
    void* found = module != nullptr ? dlsym(module, symbol) : nullptr;
    if (found == nullptr)
      throw RunError(fmt::format("cannot load {}: {}", file, dlerror()));  // NOLINT(concurrency-mt-unsafe)
    return found;
  }
  throw RunError(fmt::format("this build has no {} module; install that SDK and build again", name));
}

}  // namespace xferlab
