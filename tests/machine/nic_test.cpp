#include <unistd.h>

#include <cstring>

#include "executor/engines/nic/gids.hpp"
#include "machine/local_machine.hpp"
#include "machine/nic_places.hpp"
#include "machine/pci_tree.hpp"
#include "support/testing.hpp"

namespace xferlab::testing {
namespace {

namespace fs = std::filesystem;

void plug(Scratch& root, const std::string& link, const std::string& path, const char* numa_node) {
  root.write("sys/devices/" + path + "/numa_node", numa_node);
  fs::create_directories((root.path() / link).parent_path());
  fs::create_directory_symlink(root.path() / "sys/devices" / path, root.path() / link);
}

/// A NIC that copies within this process, and may lose the last request of every chain.
class Loopback final : public NicDriver {
 public:
  explicit Loopback(bool lossy) : lossy_(lossy) {}
  explicit Loopback(std::vector<NicInfo> nics) : lossy_(false), nics_(std::move(nics)) {}

  [[nodiscard]] const std::vector<NicInfo>& nics() const override { return nics_; }
  Region register_memory(std::size_t /*nic*/, Address address, Bytes /*bytes*/,
                         const std::optional<DmaBuf>& /*file*/) override {
    return {{address, 1, 2}, {}};
  }
  std::unique_ptr<QueuePair> open_queue_pair(std::size_t /*nic*/, std::size_t depth,
                                             const NicOptions& /*options*/) override {
    return std::make_unique<Pair>(depth, lossy_);
  }

 private:
  class Pair final : public QueuePair {
   public:
    Pair(std::size_t depth, bool lossy) : room_(depth), lossy_(lossy) {}

    [[nodiscard]] QueuePairAddress address() const override { return {}; }
    void connect(const QueuePairAddress& /*other*/) override {}
    void add_chain(std::span<const WorkRequest> requests, bool reads) override {
      chains_.emplace_back(requests.begin(), requests.end());
      reads_ = reads;
    }
    void post(std::size_t chain) override {
      if (chains_[chain].size() > room_) throw RunError("the send queue has overflowed");
      room_ -= chains_[chain].size();
      posted_.push_back(chain);
    }
    /// Bytes move only now, so that a completion which is not waited for shows.
    std::size_t poll() override {
      if (posted_.empty()) return 0;
      const auto& chain = chains_[posted_.front()];
      for (const auto& one : std::span(chain).first(chain.size() - (lossy_ ? 1 : 0))) {
        if (one.bytes > kLargest) throw RunError("the message is too long");
        std::memcpy(pointer_to(reads_ ? one.local : one.remote), pointer_to(reads_ ? one.remote : one.local),
                    one.bytes);
      }
      room_ += chain.size();
      posted_.erase(posted_.begin());
      return 1;
    }

   private:
    std::size_t room_;
    bool lossy_;
    bool reads_ = false;
    std::vector<std::vector<WorkRequest>> chains_;
    std::vector<std::size_t> posted_;
  };

  static constexpr Bytes kLargest = 1000;
  bool lossy_;
  std::vector<NicInfo> nics_{{"loop0", "", "RoCE", 1, "", kLargest, {}, ""}};
};

std::unique_ptr<Machine> machine_with(Scratch& root, std::function<std::unique_ptr<NicDriver>()> open) {
  root.write("sys/class/infiniband/loop0/node_type", "");
  LocalSources sources{root.path()};
  sources.open_nics = std::move(open);
  return open_local_machine(sources);
}

}  // namespace

TEST_CASE("a GPU's NIC is the nearest on PCIe that works, and neighbours do not share one") {
  Scratch root;
  Topology topology = paper_topology(4);
  topology.hosts.push_back({1, 4, kGiB, {}});
  const std::array gpus{"pci0000:10/0000:10:01.0/0000:11:00.0/0000:12:13.0/0000:13:00.0",
                        "pci0000:10/0000:10:01.0/0000:11:00.0/0000:12:14.0/0000:14:00.0",
                        "pci0000:10/0000:10:02.0/0000:1e:00.0/0000:1f:01.0/0000:21:00.0", "pci0000:80/0000:81:00.0"};
  for (std::size_t i = 0; i < gpus.size(); ++i) {
    topology.gpus[i].pci_address = fs::path(gpus.at(i)).filename();
    topology.gpus[i].nearest_host = i / 3;
    plug(root, "sys/bus/pci/devices/" + topology.gpus[i].pci_address, gpus.at(i), "0");
    topology.gpus[i].pci_path = path_over(PciTree(root.path()).links_to(topology.gpus[i]));
  }
  const std::array nics{"pci0000:10/0000:10:01.0/0000:11:00.0/0000:12:16.0/0000:16:00.0",
                        "pci0000:10/0000:10:01.0/0000:11:00.0/0000:12:15.0/0000:15:00.0",
                        "pci0000:10/0000:10:02.0/0000:1e:00.0/0000:1f:02.0/0000:22:00.0",
                        "pci0000:10/0000:10:02.0/0000:1e:00.0/0000:1f:03.0/0000:23:00.0", "pci0000:c0/0000:c1:00.0"};
  for (std::size_t i = 0; i < nics.size(); ++i) {
    topology.nics.emplace_back().name = fmt::format("mlx5_{}", i);
    plug(root, "sys/class/infiniband/" + topology.nics[i].name + "/device", nics.at(i), i == 4 ? "1" : "0");
  }
  topology.nics[2].problem = "down";
  topology.nics[4].port = 1;
  root.write("sys/class/infiniband/mlx5_4/ports/1/rate", "400 Gb/sec (4X NDR)\n");
  place_nics(topology, root.path());
  using Nics = std::vector<std::size_t>;
  CHECK(topology.gpus[0].near_nics == Nics{1, 0});
  CHECK(topology.gpus[1].near_nics == Nics{0, 1});
  CHECK(topology.gpus[2].near_nics == Nics{3});
  CHECK(topology.gpus[2].dead_nics == Nics{2});
  CHECK(topology.gpus[1].dead_nics.empty());
  CHECK(topology.nics[4].rate == "400 Gb/sec (4X NDR)");
  CHECK(topology.gpus[3].near_nics == Nics{4});
  CHECK(topology.hosts[0].near_nics == Nics{0, 1, 3});
  CHECK(topology.nics[4].pci_address == "0000:c1:00.0");

  topology.nics[1].port = 1;
  root.write("sys/class/infiniband/mlx5_1/ports/1/rate", "200 Gb/sec (4X HDR)\n");
  place_nics(topology, root.path());
  CHECK(topology.hosts[0].near_nics == Nics{1});
}

TEST_CASE("NICs are numbered by their addresses, without an HGX board's management ports") {
  Scratch root;
  std::vector<NicInfo> listed;
  for (const char* address : {"0000:c0:00.0", "0000:05:00.0", "0000:18:00.0", "0000:40:00.0"}) {
    listed.push_back({fmt::format("mlx5_{}", listed.size()), "", "RoCE", 1, "", kGiB, {}, ""});
    plug(root, "sys/class/infiniband/" + listed.back().name + "/device", std::string("pci0000:00/") + address, "0");
  }
  root.write("sys/devices/pci0000:00/0000:05:00.0/vpd", "ConnectX7 mezz V0 SMDL=SW_MNG:MODL=C7010Z");
  const auto names = [&](const char* filter) {
    Topology topology;
    const auto driver = visible_nics(
        std::make_unique<Loopback>(listed), root.path(), [filter](const char* /*name*/) { return std::string(filter); },
        topology);
    std::string text;
    for (const auto& nic : driver->nics()) text += nic.name.back();
    return text + " " + topology.left_out.front();
  };
  CHECK(names("") == "230 mlx5_1: it manages NVSwitches");
  CHECK(names("^mlx5_3") == "20 mlx5_1: it manages NVSwitches");
  CHECK(names("mlx5_0, mlx5_3") == "30 mlx5_1: XFERLAB_NICS leaves it out");
}

TEST_CASE("the GID is IPv4 before IPv6 before link-local, and RoCE v2 before v1") {
  constexpr std::array<std::uint8_t, 16> kLinkLocal{0xFE, 0x80, 0, 0, 0, 0, 0, 0, 1};
  constexpr std::array<std::uint8_t, 16> kIpv6{0x20, 0x01, 0x0D, 0xB8};
  constexpr std::array<std::uint8_t, 16> kIpv4{0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xFF, 0xFF, 192, 0, 2, 1};
  std::vector<Gid> table{{0, {}, true},     {1, kLinkLocal, false}, {2, kLinkLocal, true},
                         {3, kIpv6, false}, {4, kIpv4, false},      {5, kIpv4, true}};
  CHECK(to_string(table.back()) == "5 (192.0.2.1, RoCE v2)");
  for (; table.size() > 1; table.pop_back()) CHECK(best_gid(table).value_or(Gid{}).index == table.back().index);
  CHECK_FALSE(best_gid(table));
}

TEST_CASE("engine nic cuts, deals and orders its requests, and a lost one is caught") {
  Scratch root;
  const auto machine = machine_with(root, [] { return std::make_unique<Loopback>(false); });
  for (const auto* test :
       {"size: [1, 3000001], workers: [1, 3], by: [source, destination], transfers: [{from: nic0, to: nic0}]",
        "pattern: ag, ranks: 3@nic0, algorithm: ring, size: 30K, executor: [parallel, b2b], blocks: [1, 5]",
        "pattern: ping-pong, ranks: nics, laps: 4, size: 5K, executor: b2b"}) {
    for (const auto& result : run_test(std::string("iterations: 3, warmup: 0, ") + test, *machine)) {
      CAPTURE(result.info.id, result.info.reason);
      CHECK(result.validated);
    }
  }
  const auto lossy = machine_with(root, [] { return std::make_unique<Loopback>(true); });
  const CaseInfo info = run_test("size: 2500, transfers: [{from: nic0, to: nic0}]", *lossy).at(0).info;
  CHECK(info.status == Status::invalid);
  CHECK_CONTAINS(info.reason, "the first at offset 2000");
}

TEST_CASE("without libibverbs, engine nic is unsupported with the cause") {
  Scratch root;
  const auto machine = machine_with(root, []() -> std::unique_ptr<NicDriver> { throw RunError("no libibverbs.so.1"); });
  const CaseInfo info = run_test("pattern: p2p, ranks: nics", *machine).at(0).info;
  CHECK(info.status == Status::unsupported);
  CHECK(info.reason == "engine nic is not available: no libibverbs.so.1");
}

TEST_CASE("GPU memory can be exported as a dma-buf that covers it", "[gpu]") {
  SKIP_UNLESS(local_machine().topology().offers(engine_named("dma")), "no GPU");
  const PlannedCase planned = plan_one("size: 100001, transfers: [{from: gpu0, to: gpu0}]", local_machine().topology());
  const auto workspace = local_machine().memory().allocate(planned.program());
  const DmaBuf file = workspace->export_buffer(1).value_or(DmaBuf{});
  SKIP_UNLESS(file.descriptor >= 0, "this driver exports no dma-buf");
  CHECK(static_cast<Bytes>(lseek(file.descriptor, 0, SEEK_END)) >=
        file.offset + planned.program().buffers()[1].guarded_bytes());
}

}  // namespace xferlab::testing
