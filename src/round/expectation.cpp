#include "round/expectation.hpp"

#include <algorithm>
#include "schedule/contents.hpp"

namespace xferlab {
namespace {

std::uint32_t checksum_of(const Contents::Part& part) {
  constexpr Bytes kBlock = 16 * kKiB;
  constexpr Bytes kWord = sizeof(std::uint32_t);
  const Recipe recipe = part.content.recipe();
  std::vector<std::byte> block;
  std::uint32_t sum = 0;
  for (Bytes begin = part.begin; begin < part.end; begin += kBlock) {
    // A part may start or end inside a word. Zeros stand for the rest, which its neighbour adds.
    const Bytes length = std::min(kBlock, part.end - begin);
    block.assign(round_up(begin % kWord + length, kWord), std::byte{0});
    render(recipe, begin, std::span(block).subspan(begin % kWord, length));
    sum += checksum(block);
  }
  return sum;
}

void record(BufferId id, Bytes begin, Bytes end, const Contents::State& state, Content before, Expectation& result) {
  if (state.writer && !state.read_first) {
    before = state.content;
    before.inverted = true;
  }
  Extent* last = result.before.empty() ? nullptr : &result.before.back();
  if (last != nullptr && last->buffer == id && last->content == before) {
    last->end = end;
  } else {
    result.before.push_back({id, begin, end, before});
  }
  ExpectedExtent* previous = result.after.empty() ? nullptr : &result.after.back();
  if (previous != nullptr && previous->extent.buffer == id && previous->writer == state.writer &&
      previous->extent.content == state.content) {
    previous->extent.end = end;
  } else {
    result.after.push_back({{id, begin, end, state.content}, state.writer});
  }
}

}  // namespace

Expectation expect(const Program& program, std::uint64_t salt) {
  Contents contents(*program.schedule, salt);
  Expectation result;
  for (TransferId id = 0; id < program.transfers().size(); ++id) {
    const Transfer& transfer = program.transfers()[id];
    contents.apply(id);
    if (!transfer.to.empty() || !program.is_here(program.carrier(id).by)) continue;
    for (const auto& span : transfer.from) {
      for (const auto& part : contents.read(span, transfer.bytes)) result.checksums[id] += checksum_of(part);
    }
  }
  for (BufferId id = 0; id < program.buffers().size(); ++id) {
    if (!program.is_here(program.buffers()[id].place.device)) continue;
    contents.of(id).read(0, contents.of(id).size(), [&](Bytes begin, Bytes end, const Contents::State& state) {
      record(id, begin, end, state, contents.first_content(id), result);
    });
  }
  std::ranges::stable_sort(result.after, {}, [&](const ExpectedExtent& expected) {
    return expected.writer.value_or(program.transfers().size());
  });
  return result;
}

}  // namespace xferlab
