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

TEST_CASE("the tightest limit of any control group above the process holds") {
  Scratch root;
  const bool unified = GENERATE(true, false);
  const std::string memory = unified ? "sys/fs/cgroup/" : "sys/fs/cgroup/memory/";
  const std::string limit = unified ? "memory.max" : "memory.limit_in_bytes";
  root.write("proc/self/cgroup",
             unified ? "0::/job/step\n" : "5:cpu,cpuacct:/job/step\n4:memory:/job/step\n3:pids:/other\n");
  root.write(memory + "job/" + limit, "900000000\n");
  root.write(memory + "job/memory.stat", "anon 1000\ntotal_rss 1000\n");
  root.write(memory + "job/step/" + limit, unified ? "max\n" : "9223372036854771712\n");
  root.write(memory + "other/" + limit, "5\n");
  if (unified) root.write("sys/fs/cgroup/job/cpu.max", "50000 100000\n");
  root.write(unified ? "sys/fs/cgroup/job/step/cpu.max" : "sys/fs/cgroup/cpu/job/step/cpu.cfs_quota_us",
             unified ? "max 100000\n" : "50000\n");
  root.write("sys/fs/cgroup/cpu/job/step/cpu.cfs_period_us", "100000\n");
  const auto machine = open_local_machine({root.path()});
  CHECK(machine->topology().hosts.at(0).available_bytes == 899999000);
  CHECK(machine->topology().processor_limit == 0.5);
  CHECK_CONTAINS(plan_one("size: 1K, transfers: [{to: host0}]", machine->topology()).info.notes.at(0).text,
                 "may be throttled");
}

TEST_CASE("a NUMA node with no memory, or with a GPU's, is a host only by name") {
  Scratch root;
  root.write("sys/devices/system/node/node1/meminfo", "Node 1 MemTotal: 0 kB\n");
  root.write("sys/devices/system/node/node2/meminfo", "Node 2 MemTotal: 99614720 kB\n");
  root.write("sys/devices/system/node/node2/cpulist", "\n");
  CHECK(why_no_host(root.path(), 1) == "it has no memory");
  CHECK(why_no_host(root.path(), 2).empty());
  root.write("dev/nvidiactl", "");
  CHECK_CONTAINS(why_no_host(root.path(), 2), "a GPU's memory");

  Topology topology = paper_topology(1);
  topology.hosts.push_back(topology.hosts.front());
  topology.hosts.front().only_by_name = true;
  CHECK(plan_one("each: {h: hosts}, transfers: [{from: $h, to: gpu0}]", topology).info.from == "host1");
  CHECK(plan_one("transfers: [{from: host0, to: gpu0}]", topology).info.status == Status::ok);
}

TEST_CASE("an AArch64 processor goes by its numbers") {
  Scratch root;
  root.write("proc/cpuinfo", "processor\t: 0\nCPU implementer\t: 0x41\nCPU architecture: 8\nCPU part\t: 0xd4f\n");
  CHECK(processor_model(root.path()) == "implementer 0x41, part 0xd4f");
}

}  // namespace xferlab::testing
