#include "executor/engines/nic/verbs/port.hpp"

#include <fmt/format.h>
#include <sys/resource.h>

#include <algorithm>
#include <system_error>

namespace xferlab::executor::verbs {

void fail(const std::string& what, int error) {
  std::string text = fmt::format("{}: {}", what, std::generic_category().message(error));
  rlimit locked{};
  if ((error == ENOMEM || error == EPERM) && getrlimit(RLIMIT_MEMLOCK, &locked) == 0 &&
      locked.rlim_cur != RLIM_INFINITY) {
    text += fmt::format(
        "; the limit on locked memory is only {}. Raise it ('ulimit -l unlimited', or memlock in limits.conf) "
        "for the process that the launcher starts",
        format_rough_size(locked.rlim_cur));
  }
  throw RunError(text);
}

Port::Port(ibv_device& device) {
  info_.name = ibv_get_device_name(&device);
  try {
    open(device);
  } catch (const RunError& error) {
    info_.problem = error.what();
  }
}

void Port::open(ibv_device& device) {
  if (device.transport_type != IBV_TRANSPORT_IB) throw RunError("it is neither InfiniBand nor RoCE");
  context_.reset(ibv_open_device(&device));
  if (!context_) fail("ibv_open_device failed", errno);
  if (const int error = ibv_query_device(context(), &limits_)) fail("ibv_query_device failed", error);
  find_active_port();
  info_.max_message = attributes_.max_msg_sz;
  info_.mtu = Bytes{128} << static_cast<unsigned>(attributes_.active_mtu);  // IBV_MTU_256 is 1
  read_gids();
  const Gid best = gid(std::nullopt);
  if (is_roce()) info_.gid = to_string(best);
  domain_.reset(ibv_alloc_pd(context()));
  if (!domain_) fail("ibv_alloc_pd failed", errno);
}

void Port::find_active_port() {
  std::string states;
  for (info_.port = 1; info_.port <= limits_.phys_port_cnt; ++info_.port) {
    if (const int error = ibv_query_port(context(), static_cast<std::uint8_t>(info_.port), &attributes_))
      fail("ibv_query_port failed", error);
    info_.transport = is_roce() ? "RoCE" : "InfiniBand";
    if (attributes_.state == IBV_PORT_ACTIVE) return;
    states +=
        fmt::format("{}port {} is {}", states.empty() ? "" : ", ", info_.port, ibv_port_state_str(attributes_.state));
  }
  info_.port = 0;
  throw RunError(fmt::format("it has no active port ({})", states));
}

void Port::read_gids() {
  // A queue pair's address holds the index in 8 bits.
  const auto count = static_cast<std::uint32_t>(std::clamp(attributes_.gid_tbl_len, 0, 256));
  for (std::uint32_t index = 0; index < count; ++index) {
    ibv_gid_entry entry{};
    if (ibv_query_gid_ex(context(), static_cast<std::uint32_t>(info_.port), index, &entry, 0) != 0) continue;  // a gap
    Gid& gid = gids_.emplace_back(Gid{index, {}, entry.gid_type == IBV_GID_TYPE_ROCE_V2});
    std::ranges::copy(entry.gid.raw, gid.bytes.begin());
  }
}

Gid Port::gid(std::optional<std::size_t> index) const {
  if (const auto best = index || !is_roce() ? std::nullopt : best_gid(gids_)) return *best;
  const auto found = std::ranges::find(gids_, index.value_or(0), &Gid::index);
  if (found != gids_.end()) return *found;
  throw RunError(index ? fmt::format("{} has no GID with index {}", info_.name, *index)
                       : "its port has no address (GID)");
}

}  // namespace xferlab::executor::verbs
