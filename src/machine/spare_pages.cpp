#include "machine/spare_pages.hpp"

#include <algorithm>
#include <ranges>
#include <utility>

namespace xferlab::machine {
namespace {

constexpr Bytes kLeastSpare = kMiB;
constexpr Bytes kMostOversize = 4;

}  // namespace

bool SparePages::Block::serves(const Program& program, const Buffer& buffer) const {
  return is_idle() && place == buffer.place && bytes >= buffer.bytes && bytes / kMostOversize <= buffer.bytes &&
         std::ranges::none_of(users, [&program](const auto& user) { return user.lock() == program.schedule; });
}

executor::Allocation SparePages::Block::lend(const Program& program) {
  std::erase_if(users, [](const auto& user) { return user.expired(); });
  users.emplace_back(program.schedule);
  return {memory.get(), [share = memory](std::byte* /*start*/) mutable { share.reset(); }};
}

std::map<BufferId, executor::Allocation> SparePages::hand_on(const Program& program, std::span<const BufferId> pinned,
                                                             Bytes most_idle) {
  std::map<BufferId, executor::Allocation> lent;
  for (const BufferId id : pinned) {
    const auto match =
        std::ranges::find_if(blocks_, [&](const Block& block) { return block.serves(program, program.buffers()[id]); });
    if (match == blocks_.end()) continue;
    lent.emplace(id, match->lend(program));
    std::rotate(match, match + 1, blocks_.end());
  }
  constexpr std::size_t kMostIdleBlocks = 64;
  Bytes idle_bytes = 0;
  std::size_t idle_blocks = 0;
  for (Block& block : std::views::reverse(blocks_)) {
    if (!block.is_idle()) continue;
    idle_bytes += block.bytes;
    ++idle_blocks;
    if (idle_bytes > most_idle || idle_blocks > kMostIdleBlocks) block.memory.reset();
  }
  std::erase_if(blocks_, [](const Block& block) { return block.memory == nullptr; });
  return lent;
}

executor::Allocation SparePages::keep(const Program& program, BufferId id, executor::Allocation memory) {
  const Buffer& buffer = program.buffers()[id];
  if (buffer.bytes < kLeastSpare) return memory;
  return blocks_.emplace_back(Block{buffer.place, buffer.bytes, std::move(memory)}).lend(program);
}

}  // namespace xferlab::machine
