
#include "interop/topologies/topology_dump.hpp"
#include "support/testing.hpp"

namespace xferlab::testing {
namespace {

Topology dump_of(const std::string& text) { return read_topology_dump(make_source("topo", text)); }

std::string dump_seed(const std::string& name) {
  return read_source(source_folder() + "/tests/fuzz/corpus/topology/seed-" + name)->text;
}

std::string with_all(std::string text, const std::string& old, const std::string& replacement) {
  for (auto at = text.find(old); at != std::string::npos; at = text.find(old, at + replacement.size()))
    text.replace(at, old.size(), replacement);
  return text;
}

/// "nvlink4 pcie1 xgmi0+", with + for a relay.
std::string peers_of(const GpuInfo& info) {
  std::string text;
  for (const auto& link : info.links)
    text += fmt::format(" {}{}{}", name_of(link.kind), link.lanes, link.relayed ? "+" : "");
  return text.substr(1);
}

std::string steps_of(const PciPath& path) {
  std::string text;
  for (const auto& step : path) text += "/" + step.address;
  return text;
}

std::string even_matrix(std::size_t gpus, const std::string& cell) {
  std::string text;
  for (std::size_t i = 0; i < gpus; ++i) text += fmt::format(" GPU{}", i);
  for (std::size_t i = 0; i < gpus; ++i) {
    text += fmt::format("\nGPU{}", i);
    for (std::size_t j = 0; j < gpus; ++j) text += " " + (i == j ? "X" : cell);
  }
  return text;
}

/// One host, whose GPUs all have these elements in them.
std::string even_xml(std::size_t gpus, const std::string& wires) {
  std::string text;
  for (std::size_t i = 0; i < gpus; ++i)
    text += fmt::format(R"(<pci busid="{}"><gpu sm="90">{}</gpu></pci>)", i, wires);
  return "<system><cpu>" + text + "</cpu></system>";
}

}  // namespace

TEST_CASE("dump: a matrix gives the same machine however it was saved") {
  using Change = std::pair<std::string, std::string>;
  const auto [old, replacement] =
      GENERATE(Change{"\n", "\n"}, Change{"\n", "\r\n"}, Change{"\t", "   "}, Change{"\x1b", ""},
               Change{"\t", "\xC2\xA0"}, Change{"GPU", "gpu"}, Change{"\n", "\n\n"});
  const Topology topology = dump_of(with_all(dump_seed("matrix"), old, replacement));
  REQUIRE(topology.gpus.size() == 3);
  REQUIRE(topology.hosts.size() == 2);
  CHECK(topology.hosts[0].cores == 16);
  CHECK(topology.hosts[1].os_index == 2);
  CHECK(topology.gpus[2].nearest_host == 1);
  CHECK(peers_of(topology.gpus[0]) == "nvlink4 pcie1");
  CHECK(steps_of(topology.gpus[0].pci_path) == "/switch0/switch1/gpu0");
  CHECK(steps_of(topology.gpus[1].pci_path) == "/switch0/gpu1");
  CHECK(steps_of(topology.gpus[2].pci_path) == "/gpu2");
  CHECK(steps_of(topology.nics.at(0).pci_path) == "/switch0/switch1/nic0");
  CHECK(topology.nics.at(1).name == "mlx5_bond_0");
  CHECK(topology.nics.at(1).nearest_host == 0);
  CHECK(topology.warnings.empty());
}

TEST_CASE("dump: a matrix tells a switch from a mesh, and says when it infers hosts") {
  CHECK(dump_of(even_matrix(5, "NV2")).gpus[0].switch_links == 2);
  CHECK(peers_of(dump_of(even_matrix(4, "NV6")).gpus[0]) == "nvlink6 nvlink6 nvlink6");
  CHECK(peers_of(dump_of(even_matrix(4, "NV18")).gpus[0]) == "nvlink0 nvlink0 nvlink0");
  const Topology apart = dump_of(even_matrix(2, "SYS"));
  CHECK(apart.hosts.size() == 2);
  CHECK_CONTAINS(apart.warnings.at(0), "NUMA node");
  CHECK(dump_of(with_all(dump_seed("matrix"), "8-15", "")).hosts.at(1).os_index == 2);
}

TEST_CASE("dump: XML gives hosts, the PCIe tree, links and relays") {
  const Topology topology = dump_of(dump_seed("xml"));
  REQUIRE(topology.gpus.size() == 4);
  CHECK(topology.hosts.at(1).cores == 8);
  CHECK(topology.gpus[0].arch == "gfx90a");
  CHECK(topology.gpus[0].compute_units == 104);
  CHECK(topology.gpus[3].arch == "gfx942");
  CHECK(topology.gpus[2].nearest_host == 1);
  CHECK(peers_of(topology.gpus[0]) == "xgmi4 xgmi0+ pcie1");
  CHECK(steps_of(topology.gpus[1].pci_path) == "/0000:10:00.0/0000:13:00.0");
  CHECK(topology.gpus[1].pci_path[0].lanes == 8);
  CHECK(topology.gpus[1].pci_path[1].gt_per_s == 32);
  CHECK(topology.gpus[2].pci_path[0].lanes == 0);
  CHECK(topology.nics.at(0).rate == "400 Gb/sec");
  CHECK(topology.warnings.empty());

  const std::string wire = R"(<nvlink target="a" count="9" tclass="0x068000"/>)";
  const GpuInfo switched = dump_of(even_xml(2, wire + wire)).gpus.at(0);
  CHECK(switched.arch == "sm_90");
  CHECK(switched.switch_links == 18);
  CHECK(peers_of(switched) == "nvlink0");
  const Topology doubtful = dump_of(even_xml(3, R"(<nvlink target="0" count="12"/>)"));
  CHECK_CONTAINS(doubtful.warnings.at(0), "its own GPU");
  CHECK_CONTAINS(doubtful.warnings.at(1), "count their links differently");
}

TEST_CASE("dump: damage and excess are refused with the place and the cause") {
  const std::string matrix = dump_seed("matrix");
  const std::string xml = dump_seed("xml");
  const std::vector<std::pair<std::string, std::string>> refusals{
      {"", "expected NCCL's XML"},
      {matrix.substr(matrix.find("GPU0\t X")), "headings"},
      {matrix.substr(0, matrix.find("GPU2\tSYS")), "expected the row of GPU2"},
      {matrix + matrix, "second matrix"},
      {with_all(matrix, "GPU1\tNV4", "GPU1\tNV2"), "topo:4:1: error: GPU1 to GPU0: this differs"},
      {with_all(matrix, "NV4", "OK"), "not 'OK'"},
      {with_all(matrix, "NV4", "NV65"), "NV1 to NV64"},
      {with_all(matrix, "PIX", "NV1"), "only GPUs"},
      {with_all(matrix, "NIC0\tPIX\t", "NIC0\t"), "has 4 cells"},
      {even_matrix(limits::kDumpDevices + 1, "SYS"), "at most 256 GPUs"},
      {even_xml(limits::kDumpDevices + 1, ""), "at most 256 GPUs"},
      {std::string(limits::kDumpBytes + 1, 'x'), "at most 4MiB"},
      {"<algo/>", "expected the <system>"},
      {even_xml(0, ""), "no GPU"},
      {with_all(xml, "c2:00", "c1:00"), "topo:6:5: error: the address 0000:c1:00.0 is given twice"},
      {with_all(xml, R"(numaid="1")", R"(numaid="0")"), "one machine"},
      {with_all(xml, "32 GT/s", "fast"), "'link_speed' of <pci>"},
      {with_all(xml, R"(count="4")", R"(count="65")"), "up to 64"}};
  for (const auto& refusal : refusals) CHECK_CONTAINS(error_of([&] { dump_of(refusal.first); }), refusal.second);
  CHECK(dump_of(even_matrix(limits::kDumpDevices, "PIX")).gpus.size() == limits::kDumpDevices);
  CHECK(dump_of(even_xml(limits::kDumpDevices, "")).gpus.size() == limits::kDumpDevices);
}

TEST_CASE("dump: published ones read as their machines are") {
  const std::filesystem::path folder = source_folder() + "/../shared/data/nodes";
  SKIP_UNLESS(std::filesystem::exists(folder), "the published topologies are not beside the checkout");
  const std::map<std::string, std::string> expected{
      {"topo-8xa100.txt", "2 8 0 '' 12 nvlink0 0"},         {"topo-8xh100.txt", "2 8 0 '' 18 nvlink0 0"},
      {"topo-8xa800-nics.txt", "2 8 4 '' 8 nvlink0 0"},     {"nccl-topo-azure-ncv4.xml", "4 4 0 'sm_80' 0 direct0 1"},
      {"nccl-topo-azure-ndv4.xml", "4 8 8 '' 0 direct0 1"}, {"nccl-topo-azure-ndv5.xml", "2 8 8 '' 0 direct0 1"},
      {"rccl-topo-16p1h.xml", "4 16 8 'gfx90a' 0 xgmi4 0"}, {"rccl-topo-8p_940.xml", "2 8 8 'gfx942' 0 xgmi1 0"},
      {"rccl-topo-8p_pcie.xml", "1 8 1 'gfx906' 0 pcie1 0"}};
  for (const auto& [name, summary] : expected) {
    CAPTURE(name);
    const Topology read = read_topology_dump(read_source(folder / name));
    const GpuInfo& first = read.gpus.at(0);
    CHECK(fmt::format("{} {} {} '{}' {} {} {}", read.hosts.size(), read.gpus.size(), read.nics.size(), first.arch,
                      first.switch_links, split(peers_of(first), ' ').front(), read.warnings.size()) == summary);
  }
}

}  // namespace xferlab::testing
