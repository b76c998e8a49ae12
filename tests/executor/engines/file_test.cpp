#include "support/testing.hpp"

namespace xferlab::testing {

TEST_CASE("engine file moves whole, scattered and odd buffers between a disk and a GPU", "[gpu]") {
  SKIP_UNLESS(local_machine().topology().offers(engine_named("kernel")), "no GPU");
  const Scratch folder;
  for (const auto* ends : {"from: disk0, to: gpu0", "from: gpu0, to: disk0"}) {
    for (const auto* shape :
         {"size: [4K, 9M, 100001]", "size: 16K, blocks: {count: 40, from: shuffled, to: strided}"}) {
      for (const auto& result :
           run_test(fmt::format("disks: '{}', gpu_io: [auto, staged], workers: [1, 5], rounds: 1, iterations: 2,"
                                "warmup: 0, {}, transfers: [{{{}}}]",
                                folder.path().string(), shape, ends),
                    local_machine())) {
        CAPTURE(ends, result.info.id, result.info.reason);
        CHECK(result.validated);
        const std::string path = to_string(field_value(result.observations, "gpu_path"));
        CHECK_FALSE(path.empty());
        if (result.info.id.ends_with("gpu_io=staged")) CHECK(path == "staged");
      }
    }
  }
  CHECK(std::filesystem::is_empty(folder.path()));
}

TEST_CASE("a GPU's copy engine waits for a disk, and a disk for a kernel", "[gpu]") {
  SKIP_UNLESS(local_machine().topology().offers(engine_named("kernel")), "no GPU");
  const Scratch folder;
  const CaseResult result =
      run_test(
          fmt::format(
              "disks: '{}', size: 2M, rounds: 1, iterations: 3, warmup: 1, buffers: {{a: host0, b: gpu0, c: gpu0}},"
              "transfers: [{{name: r, from: disk0, to: a}}, {{name: u, from: a, to: b, after: r, engine: dma}},"
              "{{name: k, from: b, to: c, after: u, engine: kernel}}, {{from: c, to: disk0, after: k}}]",
              folder.path().string()),
          local_machine())
          .front();
  CAPTURE(result.info.reason);
  CHECK(result.validated);
}

}  // namespace xferlab::testing
