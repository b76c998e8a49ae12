// A caller's buffers and streams on the stand-in for HIP, and queues on the one for hsakmt.

#include "stand_in/hip/bind_rig.hpp"
#include "stand_in/kfd_files.hpp"

extern "C" xferlab::KfdDriver* xferlab_open_kfd_driver(std::string& reason);

namespace xferlab::testing {

TEST_CASE("a caller's stream starts a bound plan's SDMA queues, and waits for them", "[stand-in]") {
  const std::string method =
      GENERATE("prelaunch: false", "prelaunch: true, multi_signal: true", "executor: b2b, sync: atomic");
  const std::string second = GENERATE("sdma", "dma");
  CAPTURE(method, second);
  ::stand_in::Kernel kernel;
  kernel.all_mapped = true;  // by HIP
  BindRig rig;
  ::stand_in::write_kfd_files(rig.root);
  usual_sources().open_kfd = [] {
    std::string reason;
    return std::unique_ptr<KfdDriver>(xferlab_open_kfd_driver(reason));
  };
  const auto first = rig.add("a", 0, 4096);
  rig.add("b", 1, 4096);
  const auto last = rig.add("c", BindRig::kPinned, 4096);
  check_stream_order(
      rig,
      rig.bind(fmt::format("size: 4K, buffers: {{a: gpu0, b: gpu1, c: host0}}, transfers: [{{name: over, "
                           "from: a, to: b, engine: sdma}}, {{from: b, to: c, after: over, engine: {}}}], {}",
                           second, second == "dma" ? method.substr(0, method.find(", sync")) : method)),
      first, last);
  CHECK(rig.hip.enabled.contains({0, 1}));
  const std::scoped_lock lock(kernel.mutex);
  CHECK(kernel.copies == (second == "sdma" ? 40 : 20));
  CHECK(kernel.violations.empty());
  CHECK((kernel.queues.empty() && kernel.regions.empty()));
}

}  // namespace xferlab::testing
