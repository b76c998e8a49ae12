#include <algorithm>

#include "executor/scheduler/session.hpp"
#include "measure/rounds/test_session.hpp"
#include "measure/rounds/validation.hpp"
#include "support/random_description.hpp"
#include "support/testing.hpp"

namespace xferlab::testing {
namespace {

Image image_of(const Program& plan, TestBuffers& workspace) {
  Image image;
  for (BufferId id = 0; id < plan.buffers().size(); ++id) {
    const std::byte* start = pointer_to(workspace.address({id, 0}));
    image.emplace_back(start, start + plan.buffers()[id].bytes);
  }
  return image;
}

}  // namespace

TEST_CASE("expected data that are salted anew are those of that salt") {
  for (std::uint32_t seed = 1; seed <= 40; ++seed) {
    const Program program = plan_one(random_description(seed, {{"host0"}, {"cpu"}}).test).program();
    ExpectedData resalted = expect(program, 0);
    resalt(resalted, program, seed);
    const ExpectedData fresh = expect(program, seed);
    const auto after = [](const ExpectedExtent& one) { return one.extent.content; };
    CAPTURE(seed);
    CHECK(std::ranges::equal(resalted.before, fresh.before, {}, &Extent::content, &Extent::content));
    CHECK(std::ranges::equal(resalted.after, fresh.after, {}, after, after));
    CHECK(resalted.checksums == fresh.checksums);
  }
}

TEST_CASE("random descriptions agree with a plain interpreter, and so does the validator") {
  const StopFlag stop = false;
  for (std::uint32_t seed = 1; seed <= 400; ++seed) {
    const RandomDescription random = random_description(seed, {{"host0"}, {"cpu"}});
    const PlannedCase planned = plan_one(random.test, local_machine().topology());
    CAPTURE(seed, random.test, planned.info.reason);
    REQUIRE(planned.info.status == Status::ok);
    TestSession session(local_machine(), planned.program(), std::chrono::seconds(60), stop);
    session.run();
    const ExpectedData expected_data = expect(planned.program(), seed);
    prepare_check(planned.program(), expected_data, session.idle_memory());
    Image image = image_of(planned.program(), session.idle_memory());
    session.run();
    interpret(random, image);
    const bool agree = image == image_of(planned.program(), session.idle_memory());
    REQUIRE(agree);
    REQUIRE_NOTHROW(check_run(planned.program(), expected_data, session.idle_memory()));
  }
}

TEST_CASE("random descriptions are validated across the GPU engines", "[gpu]") {
  SKIP_UNLESS(local_machine().topology().offers(engine_named("kernel")), "no GPU");
  const std::vector<RandomChoices> choices{{{"gpu0"}, {"kernel", "dma"}, false, 4 * kKiB},
                                           {{"gpu0"}, {"kernel", "kernel", "dma"}, false, 8 * kMiB},
                                           {{"gpu0", "host0"}, {"kernel"}, false, 256 * kKiB},
                                           {{"host0"}, {"kernel", "cpu"}, false, 64 * kKiB}};
  for (std::uint32_t seed = 1; seed <= 400; ++seed) {
    const RandomDescription random = random_description(seed, choices[seed % choices.size()]);
    const CaseInfo info = run_test(random.test, local_machine()).at(0).info;
    CAPTURE(seed, random.test, info.reason);
    REQUIRE(info.status == Status::ok);
  }
}

}  // namespace xferlab::testing
