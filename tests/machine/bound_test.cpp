// Bounds of real machines, whose rates come from the table of chips and may be unknown.
#include <cmath>
#include "machine/fabric/fabric.hpp"
#include "support/testing.hpp"

namespace xferlab::testing {
namespace {

Topology real_machine(const char* model, LinkKind kind) {
  Topology machine = paper_topology(3);
  machine.hosts.push_back(machine.hosts.front());
  for (auto& info : machine.gpus) {
    info.model = model;
    info.nearest_host = 0;
    info.switch_links = kind == LinkKind::nvlink ? 18 : 0;
    for (auto& link : info.links) link.kind = kind;
  }
  return machine;
}

Ceiling ceiling(const Topology& machine, const std::string& transfer) {
  return plan_one("size: 1GiB, transfers: [{" + transfer + "}]", machine).info.ceiling;
}

double bound_rate(const Topology& machine, const std::string& transfer) {
  return std::round(kGiB / ceiling(machine, transfer).us.value_or(HUGE_VAL) / 100) / 10;
}

}  // namespace

TEST_CASE("a bound comes from the chip, and from links that are down as if they were up") {
  Topology machine = real_machine("NVIDIA H100 80GB HBM3", LinkKind::nvlink);
  machine.gpus[1].switch_links = 12;
  CHECK(bound_rate(machine, "from: gpu1, to: gpu0") == 397.5);
  CHECK(bound_rate(machine, "from: gpu0, to: gpu0") == 1545);
  CHECK(bound_rate(machine, "from: host0, to: gpu2") == 55.5);
  machine.gpus[2].pci_path = {{"a slot of PCIe 4.0", 16, 16}};
  CHECK(bound_rate(machine, "from: host0, to: gpu2") == 27.5);
}

TEST_CASE("NVLinks that every GPU has lost are missed, though no GPU has fewer than another") {
  Topology machine = real_machine("NVIDIA H100 80GB HBM3", LinkKind::nvlink);
  CHECK(Fabric(machine).absences().empty());
  for (auto& info : machine.gpus) info.switch_links = 14;
  const auto absences = Fabric(machine).absences();
  REQUIRE(absences.size() == 3);
  CHECK(absences[2].finding == "gpu2 has only 14 of its 18 NVLinks");
  CHECK(absences[2].devices == std::vector<std::string>{"gpu2"});
}

TEST_CASE("GPUs behind one PCIe switch share its link") {
  Topology machine = real_machine("NVIDIA H100 PCIe", LinkKind::pcie);
  machine.gpus[0].pci_path = machine.gpus[1].pci_path = {{"switch", 32, 16}, {"gpu", 32, 16}};
  CHECK(ceiling(machine, "from: gpu0, to: host0}, {from: gpu1, to: host0").bottleneck == "switch0 -> host0");
  CHECK(ceiling(machine, "from: gpu0, to: gpu1").route ==
        std::vector<RouteHop>{{{"gpu0", ComponentKind::gpu}, Component{"switch0", ComponentKind::pcie_switch}},
                              {{"switch0", ComponentKind::pcie_switch}, Component{"gpu1", ComponentKind::gpu}}});
}

TEST_CASE("what could limit a case and has no known rate leaves it without a bound") {
  Topology machine = real_machine("NVIDIA H100 80GB HBM3", LinkKind::nvlink);
  for (const char* transfer :
       {"from: host1, to: gpu0", "from: host0, to: host0", "from: gpu0, to: gpu0, size: 16MiB"}) {
    CAPTURE(transfer);
    CHECK_FALSE(ceiling(machine, transfer).us);
  }
  CHECK_FALSE(ceiling(real_machine("NVIDIA H100 PCIe", LinkKind::pcie), "from: gpu0, to: gpu1").us);
  CHECK_FALSE(ceiling(real_machine("NVIDIA H100 80GB HBM3", LinkKind::direct), "from: gpu0, to: gpu1").us);
  CHECK_FALSE(ceiling(real_machine("a new GPU", LinkKind::nvlink), "from: gpu0, to: gpu1").us);
  machine.gpus[0].compute_units = 16;  // a partition
  CHECK_FALSE(ceiling(machine, "from: gpu0, to: gpu0").us);
}

}  // namespace xferlab::testing
