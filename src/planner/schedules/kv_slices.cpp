#include "planner/schedules/kv_slices.hpp"

#include <map>

namespace xferlab::planner {
namespace {

/// Neighbouring heads that one rank gives to another, and where they start among the heads of each.
struct HeadRun {
  std::size_t sender;
  std::size_t receiver;
  std::size_t from;
  std::size_t to;
  std::size_t count;
};

/// Where several senders hold a head, its receivers are spread evenly over them.
std::vector<HeadRun> head_runs(const KvLayer& layer, const KvReshard& reshard) {
  const std::size_t sent = layer.heads_held(reshard.from_tp);
  const std::size_t wanted = layer.heads_held(reshard.to_tp);
  const std::size_t holders = reshard.from_tp * sent / layer.heads;
  const std::size_t takers = reshard.to_tp * wanted / layer.heads;
  std::vector<HeadRun> runs;
  for (std::size_t receiver = 0; receiver < reshard.to_tp; ++receiver) {
    const std::size_t first = receiver / takers * wanted;
    for (std::size_t head = first; head < first + wanted; head += runs.back().count) {
      const std::size_t sender = head / sent * holders + receiver % takers * holders / takers;
      runs.push_back(
          {sender, receiver, head % sent, head - first, std::min(sent - head % sent, first + wanted - head)});
    }
  }
  return runs;
}

KvSlice without_needless_rows(KvSlice slice) {
  if (slice.rows.count > 1 && (slice.width != slice.rows.from_pitch || slice.width != slice.rows.to_pitch))
    return slice;
  return {slice.from, slice.to, slice.width * slice.rows.count, {}};
}

/// Whether it could, which needs `next` to go on where `last` ends, at both ends.
bool merge_slices(KvSlice& last, const KvSlice& next) {
  const auto& [count, from_pitch, to_pitch] = last.rows;
  if (count == 1) {
    if (next.rows.count != 1 || next.from != last.from + last.width || next.to != last.to + last.width) return false;
    last.width += next.width;
    return true;
  }
  if (next.width != last.width || next.rows.from_pitch != from_pitch || next.rows.to_pitch != to_pitch ||
      next.from != last.from + count * from_pitch || next.to != last.to + count * to_pitch)
    return false;
  last.rows.count += next.rows.count;
  return true;
}

}  // namespace

std::vector<KvRoute> kv_routes(const KvReshard& reshard, const std::vector<Bytes>& from_starts,
                               const std::vector<Bytes>& to_starts, bool merge) {
  std::map<std::pair<std::size_t, std::size_t>, std::vector<KvSlice>> slices;
  std::size_t first_page = 0;
  for (const KvLayer& layer : reshard.layers) {
    for (const HeadRun& run : head_runs(layer, reshard)) {
      std::vector<KvSlice>& own = slices[{run.sender, run.receiver}];
      for (std::size_t page = first_page; page < first_page + layer.pages; ++page) {
        Bytes from = from_starts[page];
        Bytes to = to_starts[page];
        for (const auto& [rows, head] : layer.parts) {
          const Axis axis{rows, layer.heads_held(reshard.from_tp) * head, layer.heads_held(reshard.to_tp) * head};
          const KvSlice slice =
              without_needless_rows({from + run.from * head, to + run.to * head, run.count * head, axis});
          if (!merge || own.empty() || !merge_slices(own.back(), slice)) own.push_back(slice);
          from += rows * axis.from_pitch;
          to += rows * axis.to_pitch;
        }
      }
    }
    first_page += layer.pages;
  }
  std::vector<KvRoute> routes;
  routes.reserve(slices.size());
  for (auto& [ranks, own] : slices) routes.push_back({ranks.first, ranks.second, std::move(own)});
  return routes;
}

std::vector<Bytes> kv_page_sizes(const KvReshard& reshard, std::size_t tp) {
  std::vector<Bytes> sizes;
  for (const KvLayer& layer : reshard.layers) {
    Bytes head = 0;
    for (const KvLayer::Part& part : layer.parts) head += part.rows * part.head_bytes;
    sizes.insert(sizes.end(), layer.pages, head * layer.heads_held(tp));
  }
  return sizes;
}

double kv_slice_count(const KvReshard& reshard) {
  std::map<std::size_t, double> parts;  // by the count of heads, which alone decides the runs
  for (const KvLayer& layer : reshard.layers)
    parts[layer.heads] += static_cast<double>(layer.pages * layer.parts.size());
  double slices = 0;
  for (const auto& [heads, count] : parts)
    slices += count * static_cast<double>(head_runs({0, heads, {}}, reshard).size());
  return slices;
}

}  // namespace xferlab::planner
