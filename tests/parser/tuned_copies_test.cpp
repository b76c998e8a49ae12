#include "parser/tuned_copies.hpp"

#include <fmt/format.h>

#include "support/testing.hpp"

namespace xferlab::testing {
namespace {

TunedCopies tuned_file(std::string_view copies, std::string_view key = "x-tuned") {
  return read_tuned_copies(make_source(
      "tuned.yaml", fmt::format("{}:\n  simulated: no\n  gpus: g\n  processor: p\n  copies: [{}]", key, copies)));
}

std::string tuned_entry(std::string_view runs, std::string_view times) {
  return fmt::format("{{from: host0, to: gpu0, layout: rows, run_bytes: 1073741824, runs: {}, times_us: {}}}", runs,
                     times);
}

}  // namespace

TEST_CASE("the keys of a tuned file are spelled as freely as a description's") {
  const TunedCopies tuned = tuned_file(tuned_entry("2", "{DMA: 1.5, Kernel: 2}"), "X_Tuned");
  REQUIRE(tuned.copies.size() == 1);
  CHECK(tuned.copies.front().times_us == std::map<std::string, double>{{"dma", 1.5}, {"kernel", 2}});
}

TEST_CASE("a tuned file is refused past its limits, at the place") {
  const auto cause = [](const std::string& copies) { return error_of([&] { tuned_file(copies); }); };
  CHECK_CONTAINS(cause(tuned_entry("17179869185", "{dma: 1}")),
                 "tuned.yaml:5:12: error: the runs together are over the size limit of 1024TiB");
  CHECK_CONTAINS(cause(tuned_entry("1", "{dma: 0}")), "a time must be above zero");
  std::string many;
  for (int i = 0; i <= 100'000; ++i) many += "1,";
  CHECK_CONTAINS(cause(many), "tuned.yaml:5:11: error: 'x-tuned' is over the limit of 100000 copies");
}

}  // namespace xferlab::testing
