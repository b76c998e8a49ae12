#include <fmt/format.h>
#include <sys/resource.h>

#include <deque>

#include "executor/engines/module.hpp"
#include "executor/engines/nic/verbs/queue_pair.hpp"

namespace xferlab::executor::verbs {
namespace {

void lock_as_much_as_allowed() {
  rlimit locked{};
  if (getrlimit(RLIMIT_MEMLOCK, &locked) != 0) return;
  locked.rlim_cur = locked.rlim_max;
  setrlimit(RLIMIT_MEMLOCK, &locked);
}

class VerbsDriver final : public NicDriver {
 public:
  VerbsDriver() {
    lock_as_much_as_allowed();
    int count = 0;
    const std::unique_ptr<ibv_device*, void (*)(ibv_device**)> devices(ibv_get_device_list(&count),
                                                                       ibv_free_device_list);
    if (!devices) fail("ibv_get_device_list failed", errno);
    for (ibv_device* device : std::span(devices.get(), static_cast<std::size_t>(count)))
      nics_.push_back(ports_.emplace_back(*device).info());
    if (nics_.empty())
      throw RunError("libibverbs finds no RDMA device; is its provider (ibverbs-providers) installed?");
  }

  [[nodiscard]] const std::vector<NicInfo>& nics() const override { return nics_; }

  Region register_memory(std::size_t nic, Address address, Bytes bytes, const std::optional<DmaBuf>& file) override {
    // Relaxed ordering is a hint, which a device without it ignores; PCIe does not reach its rate without.
    constexpr unsigned kAccess =
        IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ | IBV_ACCESS_RELAXED_ORDERING;
    ibv_pd* domain = ports_.at(nic).domain();
    ibv_mr* region = file ? ibv_reg_dmabuf_mr(domain, file->offset, bytes, address, file->descriptor, kAccess)
                          : ibv_reg_mr_iova2(domain, pointer_to(address), bytes, address, kAccess);
    if (region == nullptr) fail(file ? "ibv_reg_dmabuf_mr failed" : "ibv_reg_mr failed", errno);
    return {{address, region->lkey, region->rkey}, Owned<ibv_mr>(region, ibv_dereg_mr)};
  }

  std::unique_ptr<QueuePair> open_queue_pair(std::size_t nic, std::size_t depth, const NicOptions& options) override {
    return make_queue_pair(ports_.at(nic), depth, options);
  }

 private:
  std::deque<Port> ports_;
  std::vector<NicInfo> nics_;
};

}  // namespace
}  // namespace xferlab::executor::verbs

extern "C" __attribute__((visibility("default"))) xferlab::executor::NicDriver* xferlab_open_nic_driver(
    std::string& reason) {
  return xferlab::executor::open_for_module<xferlab::executor::verbs::VerbsDriver>(reason);
}
