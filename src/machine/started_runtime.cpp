#include "machine/started_runtime.hpp"

#include <dlfcn.h>
#include <link.h>

#include <cstdint>
#include <mutex>

namespace xferlab::machine {
namespace {

/// Rises whenever the process loads a library.
std::uint64_t libraries_loaded() {
  std::uint64_t count = 0;
  dl_iterate_phdr(
      [](dl_phdr_info* info, std::size_t /*size*/, void* out) {
        *static_cast<std::uint64_t*>(out) = info->dlpi_adds;
        return 1;
      },
      &count);
  return count;
}

template <class Function>
void find_if_loaded(Function*& function, const char* library, const char* name) {
  void* const handle = function == nullptr ? dlopen(library, RTLD_LAZY | RTLD_NOLOAD) : nullptr;
  if (handle != nullptr) function = reinterpret_cast<Function*>(dlsym(handle, name));
}

}  // namespace

std::optional<Vendor> started_runtime() {
  // Each of these fails until its runtime has started, and starts nothing.
  static int (*cuda_count)(int*) = nullptr;
  static int (*hsa_fact)(int, void*) = nullptr;
  static std::uint64_t looked_at = 0;
  static std::mutex mutex;
  const std::scoped_lock lock(mutex);
  if (const std::uint64_t loaded = libraries_loaded(); loaded != looked_at) {
    looked_at = loaded;
    find_if_loaded(cuda_count, "libcuda.so.1", "cuDeviceGetCount");
    find_if_loaded(hsa_fact, "libhsa-runtime64.so.1", "hsa_system_get_info");
  }
  constexpr int kMajorVersion = 0;
  if (std::uint16_t version = 0; hsa_fact != nullptr && hsa_fact(kMajorVersion, &version) == 0) return Vendor::amd;
  if (int count = 0; cuda_count != nullptr && cuda_count(&count) == 0) return Vendor::nvidia;
  return std::nullopt;
}

}  // namespace xferlab::machine
