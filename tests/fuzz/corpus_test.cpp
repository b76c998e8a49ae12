#include <fstream>
#include <sstream>

#include "fuzz/readers.hpp"
#include "support/testing.hpp"

namespace xferlab::testing {

TEST_CASE("the fuzzers' seeds are read, and their findings are read or refused") {
  for (const auto& reader : fuzz::readers()) {
    std::size_t seeds = 0;
    for (const auto& file :
         std::filesystem::directory_iterator(source_folder() + "/tests/fuzz/corpus/" + std::string(reader.name))) {
      std::ostringstream bytes;
      bytes << std::ifstream(file.path(), std::ios::binary).rdbuf();
      CAPTURE(file.path());
      if (file.path().filename().string().starts_with("seed")) {
        ++seeds;
        CHECK_NOTHROW(reader.read(bytes.str()));
      } else {
        CHECK_NOTHROW(error_of([&] { reader.read(bytes.str()); }));
      }
    }
    CHECK(seeds > 0);
  }
}

}  // namespace xferlab::testing
