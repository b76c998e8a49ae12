#include "machine/spare_pages.hpp"

#include <algorithm>
#include <utility>

namespace xferlab::machine {
namespace {

constexpr Bytes kLeastSpare = 4 * kMiB;

}  // namespace

executor::Allocation SparePages::Block::lend() const {
  return {memory.get(), [share = memory](std::byte* /*start*/) mutable { share.reset(); }};
}

std::map<BufferId, executor::Allocation> SparePages::hand_on(const Program& program, std::span<const BufferId> pinned) {
  std::vector<Block> spare = std::exchange(blocks_, {});
  std::erase_if(spare, [&program](const Block& block) {
    return block.memory.use_count() > 1 || std::ranges::count(block.users, &program) != 0;
  });
  std::map<BufferId, executor::Allocation> lent;
  for (const BufferId id : pinned) {
    const Buffer& buffer = program.buffers()[id];
    const auto match = std::ranges::find_if(
        spare, [&buffer](const Block& block) { return block.place == buffer.place && block.bytes == buffer.bytes; });
    if (match == spare.end()) continue;
    match->users.push_back(&program);
    lent.emplace(id, blocks_.emplace_back(std::move(*match)).lend());
    spare.erase(match);
  }
  return lent;
}

executor::Allocation SparePages::keep(const Program& program, BufferId id, executor::Allocation memory) {
  const Buffer& buffer = program.buffers()[id];
  if (buffer.bytes < kLeastSpare) return memory;
  return blocks_.emplace_back(Block{buffer.place, buffer.bytes, std::move(memory), {&program}}).lend();
}

}  // namespace xferlab::machine
