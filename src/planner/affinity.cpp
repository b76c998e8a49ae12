#include "planner/affinity.hpp"

#include <fmt/format.h>

#include <bit>
#include <tuple>

#include "model/module_table.hpp"

namespace xferlab {
namespace {

constexpr std::uint64_t first_engines(std::size_t count) {
  return count >= 64 ? ~std::uint64_t{0} : (std::uint64_t{1} << count) - 1;
}

std::optional<std::size_t> table_engine(const SdmaLayout& own, const SdmaLayout& peer) {
  constexpr std::size_t kEnginesOnTheBoard = 16;
  const std::size_t row = own.module_id.value_or(kEngineByModule.size());
  const std::size_t column = peer.module_id.value_or(kEngineByModule.size());
  const bool applies = own.dialect == Dialect::gfx9 && own.host_engines + own.xgmi_engines == kEnginesOnTheBoard &&
                       row < kEngineByModule.size() && column < kEngineByModule.size() && row != column;
  return applies ? std::optional<std::size_t>(kEngineByModule.at(row).at(column)) : std::nullopt;
}

}  // namespace

std::uint64_t Affinity::candidates(Device by, Device peer) const {
  const GpuInfo& own = topology_->gpus[by.index];
  const std::size_t count = own.sdma.host_engines + own.sdma.xgmi_engines;
  if (const auto entry = map_->engines.find({by.index, peer.index}); peer.is_gpu() && entry != map_->engines.end()) {
    if (entry->second < count) return std::uint64_t{1} << entry->second;
    throw Unsupported(fmt::format("engine_map gives {} -> {} engine {}, and there are only 0 to {}", to_string(by),
                                  to_string(peer), entry->second, count - 1));
  }
  if (peer == by) return first_engines(count);
  const Link* link = own.link_to(peer);
  if (link != nullptr && (link->engine_mask & first_engines(count)) != 0)
    return link->engine_mask & first_engines(count);
  if (link == nullptr || link->kind != LinkKind::xgmi || !peer.is_gpu() || own.sdma.xgmi_engines == 0)
    return first_engines(own.sdma.host_engines);
  if (const auto engine = table_engine(own.sdma, topology_->gpus[peer.index].sdma)) return std::uint64_t{1} << *engine;
  return first_engines(count) & ~first_engines(own.sdma.host_engines);
}

std::optional<std::size_t> Affinity::engine_for(const Plan& plan, const Transfer& transfer, const Span& to) {
  if (transfer.carrier.engine != EngineKind::sdma || !transfer.carrier.engine_ids.empty()) return std::nullopt;
  const Device by = transfer.carrier.by;
  const Device source = transfer.from.empty() ? by : plan.place_of(transfer.from.front()).device;
  const Device destination = plan.place_of(to).device;
  std::uint64_t mask = candidates(by, destination != by ? destination : source);

  // As in ROCm's runtime: on gfx90a engine 0 uploads and does nothing else; on later gfx9 chips it downloads.
  const bool uploads = !source.is_gpu() && destination.is_gpu();
  const SdmaLayout& layout = topology_->gpus[by.index].sdma;
  if (layout.engine0_only_uploads && !uploads && mask != 1) mask &= ~std::uint64_t{1};
  const bool prefers_odd =
      layout.dialect == Dialect::gfx9 && !layout.engine0_only_uploads ? uploads : !destination.is_gpu();
  const auto rank = [&](std::size_t engine) {
    return std::tuple(uses_[{by, engine}], (engine % 2 == 1) != prefers_odd, engine);
  };
  auto best = static_cast<std::size_t>(std::countr_zero(mask));
  for (; mask != 0; mask &= mask - 1) {
    const auto engine = static_cast<std::size_t>(std::countr_zero(mask));
    if (rank(engine) < rank(best)) best = engine;
  }
  ++uses_[{by, best}];
  return best;
}

}  // namespace xferlab
