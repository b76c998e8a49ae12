#include <map>

#include "machine/boards.hpp"
#include "machine/kfd_gpus.hpp"
#include "support/testing.hpp"

namespace xferlab::testing {
namespace {

Topology on_paper(const KfdTopology& kfd) {
  Topology topology = kfd_machine(kfd);
  offer_engines(topology, {.on_paper = true});
  return topology;
}

KfdTopology kfd_of(std::string_view name) { return board_topology(*hardware().find_board(name)); }

Topology board(std::string_view name) { return on_paper(kfd_of(name)); }

/// The engines of one GPU's queues, in the order of submission.
std::string engines(const std::string& test, const Topology& topology, std::size_t of = 0) {
  const PlannedCase planned = plan_one(test, topology);
  std::string text = planned.info.reason;
  for (const auto& queue : planned.program().queues) {
    if (queue.device == gpu(of)) text += fmt::format("{}{}", text.empty() ? "" : " ", queue.engine_id.value_or(99));
  }
  return text;
}

}  // namespace

TEST_CASE("a one-bit mask decides, by device and not by rank") {
  CHECK(engines("pattern: aa", board("mi300x")) == "14 12 2 4 8 10 6");
  CHECK(engines("pattern: aa, ranks: [gpu6, gpu2, gpu5]", board("mi300x"), 2) == "4 6");
  CHECK(engines("pattern: aa, ranks: [gpu6, gpu2], by: destination", board("mi300x"), 6) == "4");
}

TEST_CASE("broadcasts pair peers by engine, as in DMA-Latte") {
  const Program plan = plan_one("pattern: broadcast, executor: broadcast", board("mi300x")).program();
  std::map<std::size_t, std::string> peers;
  for (const auto& queue : plan.queues)
    peers[queue.engine_id.value_or(0)] = describe_places(plan, queue.commands[0].to);
  CHECK(peers ==
        std::map<std::size_t, std::string>{{2, "gpu3"}, {6, "gpu4+gpu7"}, {10, "gpu5+gpu6"}, {14, "gpu2+gpu1"}});
}

TEST_CASE("a wider mask spreads peers over its engines, even ones first") {
  CHECK(engines("pattern: aa, ranks: 4", board("mi210")) == "2 4 3");
  const std::string duplex = "transfers: [{from: gpu0, to: host0}, {from: gpu0, to: host0}, {from: host1, to: gpu0}]";
  CHECK(engines(duplex, board("mi300x")) == "0 1 1");
  CHECK(engines(duplex, board("mi210")) == "1 1 0");
}

TEST_CASE("without masks the table by module id decides, and without those peers take turns") {
  KfdTopology kfd = kfd_of("mi300x");
  for (auto& node : kfd) {
    for (auto& link : node.links) link.engine_mask = 0;
    if (node.module_id) node.module_id = 7 - node.module_id.value_or(0);
  }
  CHECK(engines("pattern: aa", on_paper(kfd)) == "14 10 2 4 8 12 6");
  for (auto& node : kfd) node.module_id.reset();
  CHECK(engines("pattern: aa", on_paper(kfd)) == "2 4 6 8 10 12 14");
}

TEST_CASE("an engine map and engine ids win over the driver") {
  Scratch scratch;
  const Topology topology = board("mi300x");
  CHECK(engines("pattern: aa, ranks: 3, engine_map: " + scratch.write("map.csv", "0,08,2\r\n\r\n1,03,0\r\n"),
                topology) == "14 8");
  CHECK(engines("pattern: aa, ranks: 3, engine_map: {gpu0: {gpu1: 5}}", topology) == "5 12");
  CHECK(engines("pattern: aa, executor: b2b, ways: 3, engine_id: [8, 10]", topology) == "8 10 8");
  CHECK_CONTAINS(engines("pattern: aa, engine_map: {gpu0: {gpu1: 16}}", topology), "only 0 to 15");
  CHECK_CONTAINS(error_of([&] { plan_test("pattern: aa, engine_map: " + scratch.write("bad.csv", "0,2,1\n0,3\n")); }),
                 "bad.csv:2:1: error: expected source,engine");
}

TEST_CASE("the limits of SDMA are planned for") {
  CHECK_CONTAINS(engines("pattern: aa, executor: swap", board("mi210")), "has no swap command");
  CHECK_CONTAINS(engines("pattern: aa, executor: swap, size: 128", board("mi300x")), "64-byte alignment");
  CHECK_CONTAINS(engines("pattern: aa, ranks: 4@gpu0, engine_id: 3", board("mi300x")),
                 "12 queues are more than the 8 that engine_id 3");
  CHECK_CONTAINS(engines("executor: broadcast, size: 8, buffers: {b: {at: gpu1, chunks: 2}}, transfers: [{from: gpu0, "
                         "to: [b.0, b.1]}]",
                         board("mi300x")),
                 "modulo 32");
}

TEST_CASE("HIP's GPUs are matched to the driver's by PCI address") {
  const KfdTopology kfd = kfd_of("mi300x");
  std::vector<GpuInfo> gpus(2);
  gpus[0].pci_address = "0000:40:00.0";
  gpus[1].pci_address = "0000:10:00.0";
  const auto minors = render_minors_of(kfd, gpus);
  CHECK(minors == std::vector<std::uint64_t>{131, 128});
  CHECK(kfd_gpus(kfd, minors, {0, 1})[1].link_to(gpu(0))->engine_mask == 1U << 2U);
  gpus[1].pci_address = gpus[0].pci_address;
  CHECK_THROWS_AS(render_minors_of(kfd, gpus), RunError);
}

}  // namespace xferlab::testing
