// The ways of the library's copies, from a tuned file.

#include "machine/open_machine.hpp"
#include "reporter/tuning_report.hpp"
#include "stand_in/hip/bind_rig.hpp"

namespace xferlab::testing {
namespace {

struct TunedRig : BindRig {
  TunedRig() {
    for (const auto& [name, value] : {std::pair("vendor", "0x1002"), {"device", "0x74a1"}, {"class", "0x120000"}})
      root.write(std::string("sys/bus/pci/devices/0000:f1:00.0/") + name, value);
  }
  ~TunedRig() { api::use_tuning({}); }
  TunedRig(const TunedRig&) = delete;
  TunedRig& operator=(const TunedRig&) = delete;

  void use(const std::string& copies, const std::string& gpus = "0x1002:0x74a1") {
    api::use_tuning(
        root.write("tuned.yaml", fmt::format("x-tuned: {{simulated: false, gpus: '{}', processor: '{}', copies: [{}]}}",
                                             gpus, processor_model(root.path()), copies)));
  }

  /// Of rows that are packed at the destination, and have gaps at the source.
  std::string way(int to, int from, std::int64_t width, std::int64_t rows = 1, const api::CopyOptions& options = {}) {
    const auto bytes = static_cast<std::size_t>(width * rows);
    return api::explain(api::view(memory(to, bytes).data(), {rows, width}),
                        api::view(memory(from, 2 * bytes).data(), {rows, width}, {2 * width, 1}), options);
  }
};

bool is_way(const std::string& text, const std::string& way, bool tuned) {
  UNSCOPED_INFO(text);
  return text.starts_with(way + ":") && text.ends_with(tuned ? "; as tuned" : "; by the built-in rule");
}

}  // namespace

TEST_CASE("a copy takes the way of the nearest tuned work of its kind, if that is near enough", "[stand-in]") {
  constexpr int kPinned = GuestRig::kPinned;
  TunedRig rig;
  const std::string untuned = rig.way(0, kPinned, 4096);
  rig.use(
      "{from: host0, to: gpu0, layout: whole, run_bytes: 4096, runs: 1, times_us: {dma: 9, kernel: 5, tdm: 1}},"
      "{from: host0, to: gpu0, layout: whole, run_bytes: 32768, runs: 1, times_us: {dma: 5, kernel: 9}},"
      "{from: host0, to: gpu0, layout: host_rows, run_bytes: 64, runs: 64, times_us: {dma: 5, kernel: 9}},"
      "{from: gpu0, to: gpu0, layout: whole, run_bytes: 4096, runs: 1, times_us: {dma: 5, kernel: 9}},"
      "{from: 'host0:pageable', to: gpu0, layout: whole, run_bytes: 4096, runs: 1, times_us: {dma: 9, staged: 5}}");
  CHECK(is_way(rig.way(0, kPinned, 1024), "kernel", true));
  CHECK(is_way(rig.way(1, kPinned, 10000), "kernel", true));
  CHECK(is_way(rig.way(0, kPinned, 14000), "dma", true));
  CHECK(is_way(rig.way(0, kPinned, 1000), "dma", false));
  CHECK(is_way(rig.way(0, kPinned, 4096, 1, {.max_blocks = 0}), "dma", false));
  CHECK(is_way(rig.way(kPinned, 0, 4096), "dma", false));
  CHECK(is_way(rig.way(0, kPinned, 32, 128), "dma", true));
  CHECK(is_way(rig.way(0, kPinned, 256, 256), "kernel", false));
  CHECK(is_way(rig.way(0, 0, 4096), "dma", true));
  CHECK(is_way(rig.way(0, 0, 4096, 1, {.max_blocks = 8}), "kernel", false));
  CHECK(is_way(rig.way(0, 1, 4096), "dma", false));
  CHECK(is_way(rig.way(0, GuestRig::kPageable, 4096), "staged", true));

  const auto from = rig.add("from", kPinned, 4096);
  const auto to = rig.add("to", 0, 4096);
  api::copy(api::view(to.data(), {4096}), api::view(from.data(), {4096}), {.stream = rig.stream(0), .receipt = true})
      .wait();
  CHECK((std::ranges::equal(to, from) && rig.hip.most_blocks != 0));

  CHECK_CONTAINS(error_of<api::Error>([&] { rig.use("", "0x1002:0x75a0"); }), "with the GPUs [0x1002:0x75a0]");
  CHECK_CONTAINS(error_of<api::Error>([&] { rig.use(""); }), "'xferlab tune library'");
  CHECK(is_way(rig.way(0, kPinned, 4096), "kernel", true));
  api::use_tuning({});
  CHECK(rig.way(0, kPinned, 4096) == untuned);
}

TEST_CASE("the library takes the file that tune writes on its machine", "[stand-in]") {
  TunedRig rig;
  const StopFlag stop = false;
  const Description description = describe(
      "tests: [{name: t, size: 64, rows: {count: 64, from_pitch: 128}, engine: [dma, kernel], iterations: 2, "
      "transfers: [{from: host0, to: gpu0}]}]");
  const auto use = [&](const std::string& text) { api::use_tuning(rig.root.write("tuned", text)); };
  const measure::Tuning simulated = measure::tune(description, *open_machine("h100"), stop, {}, {});
  CHECK_CONTAINS(error_of<api::Error>([&] { use(reporter::tuned_description_json(simulated)); }), "simulated machine");
  const measure::Tuning tuning = measure::tune(description, *open_local_machine(), stop, {}, {});
  const auto& times = tuning.copies.copies.at(0).times_us;
  for (const std::string& text :
       {reporter::tuned_description_json(tuning), reporter::format_tuning(tuning, reporter::Format::yaml)}) {
    use(text);
    CHECK(
        is_way(rig.way(0, GuestRig::kPinned, 64, 64), times.at("dma") <= times.at("kernel") ? "dma" : "kernel", true));
  }
}

}  // namespace xferlab::testing
