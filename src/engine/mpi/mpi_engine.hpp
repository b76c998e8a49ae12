#pragma once

#include "engine/machine.hpp"

namespace xferlab {

/// Moves host memory between nodes with MPI's send and receive, over whatever MPI chooses. A copy is done when the
/// receiver has acknowledged it, so that its time needs only the sender's clock.
class MpiEngine final : public Engine {
 public:
  std::unique_ptr<QueueSet> prepare(const RoundContext& round) override;
};

}  // namespace xferlab
