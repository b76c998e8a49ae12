#include "planner/schedules/data_flow.hpp"

#include <fmt/format.h>
#include <algorithm>
#include <limits>

#include "model/limits.hpp"
#include "planner/schedules/order.hpp"

namespace xferlab::planner {
namespace {

void keep_each_once(std::vector<TransferId>& ids) {
  std::ranges::sort(ids);
  ids.erase(std::ranges::unique(ids).begin(), ids.end());
}

}  // namespace

std::vector<TransferId> Hazards::admit(const Transfer& transfer, TransferId id) {
  std::vector<TransferId> earlier;
  const auto touch = [&](const Span& span, Pitch end, bool writes) {
    auto& pasts = pasts_.try_emplace(span.buffer, std::numeric_limits<Bytes>::max(), Past{}).first->second;
    const auto follow = [&](const Stripes& /*piece*/, Past& past) {
      if (past.writer) earlier.push_back(*past.writer);
      if (writes) {
        earlier.insert(earlier.end(), past.readers.begin(), past.readers.end());
        past = {id, {}};
      } else {
        past.readers.push_back(id);
      }
    };
    transfer.for_each_plane(end, span.offset, [&](const Stripes& bytes) { pasts.update(bytes, follow); });
  };
  for (const Span& span : transfer.from) touch(span, &Axis::from_pitch, transfer.exchanges());
  for (const Span& span : transfer.to) touch(span, &Axis::to_pitch, true);
  std::erase(earlier, id);
  keep_each_once(earlier);
  return earlier;
}

BufferId DataFlow::add(Buffer buffer) {
  schedule_.buffers.push_back(std::move(buffer));
  return schedule_.buffers.size() - 1;
}

TransferId DataFlow::add(Transfer transfer) {
  const TransferId id = size();
  std::ranges::copy(hazards_.admit(transfer, id), std::back_inserter(transfer.after));
  keep_each_once(transfer.after);
  for (const TransferId earlier : transfer.after)
    transfer.step = std::max(transfer.step, schedule_.transfers[earlier].step + 1);
  schedule_.transfers.push_back(std::move(transfer));
  return id;
}

Span DataFlow::scratch(const Span& beside, Bytes bytes) {
  constexpr Bytes kLine = 64;
  const Place place = schedule_.place_of(beside);
  const auto rank = schedule_.buffers[beside.buffer].rank;
  const auto [entry, fresh] = scratch_.try_emplace({place, rank}, schedule_.buffers.size());
  if (fresh) {
    add({rank ? fmt::format("{}{}", scratch_name_, *rank) : fmt::format("{}_{}", scratch_name_, scratch_.size()), place,
         0, true, rank, true});
  }
  Buffer& buffer = schedule_.buffers[entry->second];
  const Bytes offset = round_up(buffer.bytes, kLine) + beside.offset % kLine;
  buffer.bytes = offset + bytes;
  if (buffer.bytes > limits::kSize)
    throw Unsupported(
        fmt::format("buffer '{}' would be over the size limit of {}", buffer.name, format_size(limits::kSize)));
  return {entry->second, offset};
}

Schedule DataFlow::finish() && {
  std::vector<TransferId> order(size());
  for (TransferId id = 0; id < order.size(); ++id) order[id] = id;
  std::ranges::sort(order, {}, [this](TransferId id) { return std::pair(transfer(id).step, id); });
  reorder_transfers(schedule_, order);
  return std::move(schedule_);
}

}  // namespace xferlab::planner
