// libFuzzer's entry, for the reader that XFERLAB_READER names. scripts/fuzz runs it.

#include <algorithm>
#include <cstdint>
#include <cstdlib>

#include "base/error.hpp"
#include "executor/engines/catalog.hpp"
#include "fuzz/readers.hpp"
#include "support/namespaces.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace xferlab;
  register_builtin_engines();
  static const char* const kName = std::getenv("XFERLAB_READER");  // NOLINT(concurrency-mt-unsafe)
  static const auto kReader = std::ranges::find(fuzz::readers(), kName != nullptr ? kName : "", &fuzz::Reader::name);
  if (kReader == fuzz::readers().end())
    throw std::invalid_argument("XFERLAB_READER must name a folder of tests/fuzz/corpus");
  try {
    kReader->read({reinterpret_cast<const char*>(data), size});
  } catch (const InputError&) {
    return 0;
  }
  return 0;
}
