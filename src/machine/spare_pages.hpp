#pragma once

#include <map>

#include "executor/platform.hpp"

namespace xferlab::machine {

/// The large pinned buffers of recent rounds, since pinning takes longer than all else in many a round. They pass only
/// to other cases, so each round of a case still has pages that the case has not had.
class SparePages {
 public:
  /// For those of `pinned`, the program's pinned buffers, that it has a match for. Of the rest it frees all but the
  /// latest `most_idle` bytes.
  std::map<BufferId, executor::Allocation> hand_on(const Program& program, std::span<const BufferId> pinned,
                                                   Bytes most_idle);
  /// The same memory, which now outlives the result if it is worth keeping.
  executor::Allocation keep(const Program& program, BufferId id, executor::Allocation memory);

 private:
  struct Block {
    Place place;
    Bytes bytes = 0;
    std::shared_ptr<std::byte> memory;
    std::vector<std::weak_ptr<const Schedule>> users = {};  // each case has a schedule of its own

    [[nodiscard]] bool is_idle() const { return memory.use_count() == 1; }
    [[nodiscard]] bool serves(const Program& program, const Buffer& buffer) const;
    executor::Allocation lend(const Program& program);
  };

  std::vector<Block> blocks_;  // the latest lent is last
};

}  // namespace xferlab::machine
