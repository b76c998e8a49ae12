#pragma once

#include <infiniband/verbs.h>

#include "executor/engines/nic/driver.hpp"
#include "executor/engines/nic/gids.hpp"

namespace xferlab::executor::verbs {

template <class T>
using Owned = std::unique_ptr<T, int (*)(T*)>;

/// Throws RunError with `errno`, and with the limit on locked memory where that is the likely cause.
[[noreturn]] void fail(const std::string& what, int error);

/// An open RDMA device, and the port of it that is used.
class Port {
 public:
  /// A device that cannot be used says why in info().
  explicit Port(ibv_device& device);

  [[nodiscard]] const NicInfo& info() const { return info_; }
  [[nodiscard]] ibv_context* context() const { return context_.get(); }
  [[nodiscard]] ibv_pd* domain() const { return domain_.get(); }
  [[nodiscard]] const ibv_device_attr& limits() const { return limits_; }
  [[nodiscard]] const ibv_port_attr& attributes() const { return attributes_; }
  [[nodiscard]] bool is_roce() const { return attributes_.link_layer == IBV_LINK_LAYER_ETHERNET; }
  /// The one with this index, or the best. Throws RunError if there is none.
  [[nodiscard]] Gid gid(std::optional<std::size_t> index) const;

 private:
  void open(ibv_device& device);
  void find_active_port();
  void read_gids();

  NicInfo info_;
  Owned<ibv_context> context_{nullptr, ibv_close_device};
  Owned<ibv_pd> domain_{nullptr, ibv_dealloc_pd};
  ibv_device_attr limits_{};
  ibv_port_attr attributes_{};
  std::vector<Gid> gids_;
};

}  // namespace xferlab::executor::verbs
