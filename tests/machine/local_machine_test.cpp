#include "machine/local_machine.hpp"

#include "support/testing.hpp"

namespace xferlab::testing {

TEST_CASE("a GPU whose runtime fails is recorded with the cause") {
  Scratch root;
  const LocalSources sources{root.path(),
                             [](Vendor) -> std::unique_ptr<GpuRuntime> { throw RunError("driver too old"); }};
  root.write("sys/bus/pci/devices/0000:01:00.1/vendor", "0x10de\n");
  root.write("sys/bus/pci/devices/0000:01:00.1/class", "0x040300\n");
  CHECK(open_local_machine(sources)->topology().unusable_gpus.empty());

  root.write("sys/bus/pci/devices/0000:01:00.0/vendor", "0x10de\n");
  root.write("sys/bus/pci/devices/0000:01:00.0/class", "0x030200\n");
  const auto machine = open_local_machine(sources);
  const CaseInfo info = run_test("pattern: ag", *machine).at(0).info;
  CHECK(info.status == Status::error);
  CHECK(info.reason == "GPUs are present but unusable: NVIDIA: driver too old");
  CHECK(run_test("pattern: ag, ranks: 2@host0, size: 1K", *machine).at(0).validated);
}

TEST_CASE("available host memory is the least that the system, the node and the container allow") {
  Scratch root;
  CHECK_FALSE(available_host_bytes(root.path(), 1, false));
  root.write("proc/meminfo", "MemTotal:  9000 kB\nMemAvailable:    8000 kB\n");
  root.write("sys/devices/system/node/node1/meminfo", "Node 1 MemFree:  1000 kB\nNode 1 Inactive(file):  500 kB\n");
  root.write("sys/fs/cgroup/memory.max", "max\n");
  CHECK(available_host_bytes(root.path(), 1, true) == 8000 * kKiB);
  CHECK(available_host_bytes(root.path(), 1, false) == 1500 * kKiB);
  root.write("sys/fs/cgroup/memory.max", "5000\n");
  root.write("sys/fs/cgroup/memory.stat", "anon 1000\nfile 3000\n");
  CHECK(available_host_bytes(root.path(), 1, false) == 4000);
}

}  // namespace xferlab::testing
