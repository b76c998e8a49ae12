#pragma once

#include "engine/nic/driver.hpp"

namespace xferlab {

/// RDMA writes and reads. A time ends with the last completion, which on a reliable connection means that the other
/// end has acknowledged a write, or that a read's bytes are here. Registering and connecting are not timed.
class NicEngine final : public Engine {
 public:
  explicit NicEngine(NicDriver& driver) : driver_(&driver) {}

  static Capabilities capabilities();
  std::unique_ptr<QueueSet> prepare(const RoundContext& round) override;

 private:
  NicDriver* driver_;
};

}  // namespace xferlab
