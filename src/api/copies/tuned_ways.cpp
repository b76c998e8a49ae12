#include "api/copies/tuned_ways.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <atomic>
#include <cmath>
#include <deque>
#include <mutex>

#include "machine/local_machine.hpp"
#include "parser/tuned_copies.hpp"

namespace xferlab::copies {
namespace {

/// Work that one tuned way can stand for. It holds for any of the machine's GPUs.
struct WorkKind {
  Residence to{};
  Residence from{};
  bool joins_two_gpus = false;
  RunLayout layout{};

  auto operator<=>(const WorkKind&) const = default;
};

/// Work in octaves.
struct WorkScale {
  WorkScale(Bytes bytes, Bytes runs)
      : count(std::log2(static_cast<double>(runs))), length(std::log2(static_cast<double>(bytes)) - count) {}

  /// Nothing if the length of a run, their count or their size differs by more than a factor of four.
  [[nodiscard]] std::optional<double> distance_to(const WorkScale& other) const {
    constexpr double kMostOctaves = 2.001;
    const double counts = count - other.count;
    const double lengths = length - other.length;
    if (std::max({std::abs(counts), std::abs(lengths), std::abs(counts + lengths)}) > kMostOctaves) return std::nullopt;
    return counts * counts + lengths * lengths + (counts + lengths) * (counts + lengths);
  }

  double count;
  double length;
};

using WayTable = std::map<WorkKind, std::vector<std::pair<WorkScale, Way>>>;

std::atomic<const WayTable*>& table_in_use() {
  static std::atomic<const WayTable*> table = nullptr;
  return table;
}

Residence residence_of(const Place& place) {
  if (place.device.is_gpu()) return Residence::gpu;
  return place.memory == MemoryKind::pageable ? Residence::pageable : Residence::pinned;
}

/// The fastest of the ways that the library has for such work, if it beat another of them.
std::optional<Way> fastest_way(const TunedCopy& copy, const WorkKind& kind) {
  const bool is_pageable = kind.to == Residence::pageable || kind.from == Residence::pageable;
  if ((kind.to != Residence::gpu && kind.from != Residence::gpu) || (is_pageable && kind.layout != RunLayout::whole))
    return std::nullopt;
  const Way rival = is_pageable ? Way::staged : Way::kernel;
  const auto by_runtime = copy.times_us.find(name_of(Way::dma));
  const auto by_rival = copy.times_us.find(name_of(rival));
  if (by_runtime == copy.times_us.end() || by_rival == copy.times_us.end()) return std::nullopt;
  return by_runtime->second <= by_rival->second ? Way::dma : rival;
}

void require_this_machine(const TunedCopies& tuned, const SourceLocation& where) {
  if (tuned.simulated) throw InputError(where, "it was tuned on a simulated machine");
  const std::filesystem::path& root = machine::usual_sources().root;
  const std::string gpus = machine::gpu_kinds(root);
  const std::string processor = machine::processor_model(root);
  if (tuned.gpus == gpus && tuned.processor == processor) return;
  throw InputError(where, fmt::format("it was tuned on other hardware: {} with the GPUs [{}], and this is {} with [{}]",
                                      tuned.processor, tuned.gpus, processor, gpus));
}

WayTable read_way_table(const std::string& path) {
  const parser::Source source = parser::read_source(path);
  const TunedCopies tuned = parser::read_tuned_copies(source);
  require_this_machine(tuned, {source});
  WayTable table;
  for (const TunedCopy& copy : tuned.copies) {
    const Device to = copy.to.device;
    const Device from = copy.from.device;
    const WorkKind kind{residence_of(copy.to), residence_of(copy.from), to.is_gpu() && from.is_gpu() && to != from,
                        copy.layout};
    if (const auto way = to.is_disk() || from.is_disk() ? std::nullopt : fastest_way(copy, kind))
      table[kind].emplace_back(WorkScale(copy.run_bytes * copy.runs, copy.runs), *way);
  }
  if (table.empty()) {
    throw InputError({source},
                     "it times no plain copy with a GPU in two of the library's ways; 'xferlab tune library' does");
  }
  return table;
}

RunLayout layout_of(const Work& work) {
  if (work.runs == 1) return RunLayout::whole;
  if (!work.is_rows) return RunLayout::list;
  return work.has_host_gaps ? RunLayout::host_rows : RunLayout::rows;
}

}  // namespace

bool has_tuning() { return table_in_use().load(std::memory_order_relaxed) != nullptr; }

std::optional<Way> tuned_way(const Work& work) {
  const WayTable* table = table_in_use().load(std::memory_order_acquire);
  if (table == nullptr || work.bytes == 0) return std::nullopt;
  const Route& route = work.route;
  const auto measured =
      table->find({route.to.residence, route.from.residence, route.joins_two_gpus(), layout_of(work)});
  if (measured == table->end()) return std::nullopt;
  const WorkScale own(work.bytes, work.runs);
  std::optional<std::pair<double, Way>> nearest;
  for (const auto& [scale, way] : measured->second) {
    const auto distance = own.distance_to(scale);
    if (distance && (!nearest || *distance < nearest->first)) nearest.emplace(*distance, way);
  }
  return nearest ? std::optional(nearest->second) : std::nullopt;
}

}  // namespace xferlab::copies

void xferlab::api::use_tuning(const std::optional<std::string>& path) {
  // A table is never freed, so that a copy reads it with no lock.
  static auto* const kTables = new std::deque<copies::WayTable>;
  static std::mutex mutex;
  const std::scoped_lock lock(mutex);
  copies::table_in_use() =
      path ? &kTables->emplace_back(with_public_errors([&] { return copies::read_way_table(*path); })) : nullptr;
}
