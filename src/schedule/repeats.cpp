#include "schedule/repeats.hpp"

#include <fmt/format.h>
#include <algorithm>

#include "model/limits.hpp"

namespace xferlab {
namespace {

/// The transfers that none waits for.
std::vector<TransferId> last_transfers(const Schedule& schedule) {
  std::vector<bool> awaited(schedule.transfers.size());
  for (const Transfer& transfer : schedule.transfers) {
    for (const TransferId earlier : transfer.after) awaited[earlier] = true;
  }
  std::vector<TransferId> last;
  for (TransferId id = 0; id < awaited.size(); ++id) {
    if (!awaited[id]) last.push_back(id);
  }
  return last;
}

std::vector<bool> written_buffers(const Schedule& schedule) {
  std::vector<bool> written(schedule.buffers.size());
  for (const Transfer& transfer : schedule.transfers) {
    for (const Span& span : transfer.to) written[span.buffer] = true;
    if (transfer.exchange) written[transfer.from.front().buffer] = true;
  }
  return written;
}

void require_room_to_repeat(const Schedule& schedule, std::size_t last, std::size_t count) {
  const SourceLocation& where = schedule.transfers.front().where;
  if (schedule.transfers.size() > limits::kTransfers / count)
    throw InputError(where,
                     fmt::format("with 'repeat', the case is over the limit of {} transfers", limits::kTransfers));
  std::size_t pairs = 0;
  for (const Transfer& transfer : schedule.transfers) pairs += transfer.after.empty() ? last : transfer.after.size();
  if (pairs > limits::kDependencies / (count - 1)) {
    throw InputError(where, fmt::format("'repeat' is over the limit of {} pairs of transfers that wait for one another",
                                        limits::kDependencies));
  }
}

}  // namespace

void repeat_schedule(Schedule& schedule, std::size_t count) {
  if (count <= 1) return;
  const std::vector<TransferId> last = last_transfers(schedule);
  require_room_to_repeat(schedule, last.size(), count);
  const std::vector<bool> written = written_buffers(schedule);
  const std::size_t length = schedule.transfers.size();
  const std::size_t steps = 1 + std::ranges::max_element(schedule.transfers, {}, &Transfer::step)->step;
  schedule.transfers.reserve(count * length);
  for (std::size_t turn = 1; turn < count; ++turn) {
    std::vector<BufferId> own_ids(written.size());
    for (BufferId id = 0; id < written.size(); ++id) {
      own_ids[id] = written[id] ? schedule.buffers.size() : id;
      if (written[id]) schedule.buffers.emplace_back(Buffer(schedule.buffers[id])).name += fmt::format("_{}", turn);
    }
    for (TransferId id = 0; id < length; ++id) {
      Transfer again = schedule.transfers[id];
      again.name += fmt::format("_{}", turn);
      again.step += turn * steps;
      for (auto* side : {&again.from, &again.to}) {
        for (Span& span : *side) span.buffer = own_ids[span.buffer];
      }
      const bool starts = again.after.empty();
      if (starts) again.after = last;
      for (TransferId& earlier : again.after) earlier += (starts ? turn - 1 : turn) * length;
      schedule.transfers.push_back(std::move(again));
    }
  }
}

}  // namespace xferlab
