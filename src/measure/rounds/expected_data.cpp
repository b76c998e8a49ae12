#include "measure/rounds/expected_data.hpp"

#include <algorithm>
#include <numeric>
#include <unordered_map>

namespace xferlab::measure {
namespace {

std::uint32_t checksum_of(const planner::Contents::Part& part, const machine::sim::ModelledRound* model) {
  if (const auto own = model != nullptr ? model->checksum(part.content, part.begin, part.end) : std::nullopt)
    return *own;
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

void add_up_reads(ExpectedData& data, const machine::sim::ModelledRound* model) {
  for (const auto& [id, part] : data.reads) data.checksums[id] = 0;
  const planner::Contents::Part* last = nullptr;  // with `times`, the next read is of the same
  std::uint32_t sum = 0;
  for (const auto& [id, part] : data.reads) {
    if (last == nullptr || *last != part) sum = checksum_of(part, model);
    last = &part;
    data.checksums[id] += sum;
  }
}

/// As a stable sort would, but each extent moves once.
void sort_by_writers(std::vector<ExpectedExtent>& extents, std::size_t transfers) {
  std::vector<std::size_t> next(transfers + 1);
  for (const auto& one : extents) ++next[one.writer.value_or(transfers)];
  std::exclusive_scan(next.begin(), next.end(), next.begin(), std::size_t{0});
  std::vector<ExpectedExtent> sorted(extents.size());
  for (auto& one : extents) sorted[next[one.writer.value_or(transfers)]++] = std::move(one);
  extents = std::move(sorted);
}

/// Whether it could, which needs the same content and no gaps.
bool extend(Extent& earlier, const Extent& next) {
  if (earlier.buffer != next.buffer || earlier.end != next.begin || earlier.pitch != 0 || next.pitch != 0 ||
      earlier.content != next.content)
    return false;
  earlier.end = next.end;
  return true;
}

void record(BufferId id, const Stripes& bytes, const planner::Contents::State& state, Content first,
            ExpectedData& result) {
  if (state.writer && !state.read_first) {
    first = state.content;
    first.inverted = true;
  }
  if (Extent before = Extent::of(id, bytes, std::move(first));
      result.before.empty() || !extend(result.before.back(), before))
    result.before.push_back(std::move(before));
  if (Extent after = Extent::of(id, bytes, state.content);
      result.after.empty() || result.after.back().writer != state.writer || !extend(result.after.back().extent, after))
    result.after.push_back({std::move(after), state.writer});
}

}  // namespace

ExpectedData expect(const Program& program, std::uint64_t salt, const machine::sim::ModelledRound* model) {
  planner::Contents contents(*program.schedule, salt);
  ExpectedData result;
  std::set<BufferId> chains;  // which their engines lay out, with addresses that only they know
  result.salt = salt;
  for (TransferId id = 0; id < program.transfers().size(); ++id) {
    const Transfer& transfer = program.transfers()[id];
    contents.apply(id);
    if (!transfer.to.empty() || !program.is_here(program.carrier(id).by)) continue;
    if (const Chase* chase = transfer.chase()) {
      result.checksums[id] = chase->checksum();
      chains.insert(transfer.from.front().buffer);
      continue;
    }
    for (const auto& span : transfer.from) {
      for (auto& part : contents.read(span, transfer.bytes)) result.reads.emplace_back(id, std::move(part));
    }
  }
  add_up_reads(result, model);
  for (BufferId id = 0; id < program.buffers().size(); ++id) {
    if (!program.is_here(program.buffers()[id].place.device)) continue;
    if (chains.contains(id)) {
      for (const Bytes guard : {Bytes{0}, kGuardBytes + program.buffers()[id].bytes}) {
        result.before.push_back({id, guard, guard + kGuardBytes, contents.first_content(id)});
        result.after.push_back({result.before.back(), std::nullopt});
      }
      continue;
    }
    contents.of(id).read({0, contents.of(id).size()}, [&](const Stripes& bytes, const planner::Contents::State& state) {
      record(id, bytes, state, contents.first_content(id), result);
    });
  }
  sort_by_writers(result.after, program.transfers().size());
  return result;
}

void resalt(ExpectedData& data, const Program& program, std::uint64_t salt, const machine::sim::ModelledRound* model) {
  std::unordered_map<std::uint64_t, std::uint64_t> seeds{{kFillSeed, kFillSeed}};
  for (BufferId id = 0; id < program.buffers().size(); ++id)
    seeds.emplace(planner::Contents::seed_of(id, data.salt), planner::Contents::seed_of(id, salt));
  const auto reseed = [&seeds](Content& content) {
    for (Term& term : content.terms) term.seed = seeds.at(term.seed);
    if (content.terms.size() > 1) std::ranges::sort(content.terms, std::less{});
  };
  for (Extent& extent : data.before) reseed(extent.content);
  for (ExpectedExtent& expected : data.after) reseed(expected.extent.content);
  for (auto& [id, part] : data.reads) reseed(part.content);
  data.salt = salt;
  add_up_reads(data, model);
}

}  // namespace xferlab::measure
