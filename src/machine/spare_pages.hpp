#pragma once

#include <map>

#include "executor/platform.hpp"

namespace xferlab::machine {

/// The large pinned buffers of the latest round, since pinning takes longer than all else in many a round. They pass
/// only to other programs, so each round of a case still has pages that the case has not had.
class SparePages {
 public:
  /// For those of `pinned`, the program's pinned buffers, that it has a match for. It frees all the rest.
  std::map<BufferId, executor::Allocation> hand_on(const Program& program, std::span<const BufferId> pinned);
  /// The same memory, which now outlives the result if it is worth keeping.
  executor::Allocation keep(const Program& program, BufferId id, executor::Allocation memory);

 private:
  struct Block {
    Place place;
    Bytes bytes = 0;
    std::shared_ptr<std::byte> memory;
    std::vector<const Program*> users;  // only compared, so they may be gone

    [[nodiscard]] executor::Allocation lend() const;
  };

  std::vector<Block> blocks_;
};

}  // namespace xferlab::machine
