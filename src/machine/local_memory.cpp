#include "machine/local_memory.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <atomic>
#include <cstring>

#include "executor/engines/cpu/moves.hpp"
#include "machine/host_test_data.hpp"
#include "machine/scratch_file.hpp"
#include "machine/system_files.hpp"
#include "model/engine_rules.hpp"
#include "model/results.hpp"

namespace xferlab::machine {
namespace {

class StagedTestData final : public GpuTestData {
 public:
  explicit StagedTestData(executor::KfdDriver& driver) : driver_(&driver) {}

  void fill(Device device, PlacedExtents extents) override {
    for (const PlacedExtent& one : extents) fill_one(device, one.base, *one.extent);
  }

  std::optional<ExtentDamage> first_damage(Device device, PlacedExtents extents) override {
    for (const PlacedExtent& one : extents) {
      if (const auto damage = verify(device, one.base, *one.extent)) return ExtentDamage{one.number, *damage};
    }
    return std::nullopt;
  }

 private:
  void fill_one(Device device, std::byte* base, const Extent& extent) {
    executor::HostStaging& staging = driver_->staging(device);
    const std::span<std::byte> buffer = staging.buffer();
    const Recipe recipe = extent.recipe();
    for (Bytes begin = extent.begin; begin < extent.end; begin += buffer.size()) {
      const Bytes bytes = std::min<Bytes>(buffer.size(), extent.end - begin);
      if (extent.pitch != 0) staging.download(base + begin, bytes);  // to keep the gaps
      render(recipe, begin, buffer.first(bytes));
      staging.upload(base + begin, bytes);
    }
  }

  std::optional<Damage> verify(Device device, const std::byte* base, const Extent& extent) {
    executor::HostStaging& staging = driver_->staging(device);
    const std::span<std::byte> buffer = staging.buffer();
    const Recipe recipe = extent.recipe();
    Recipe poison = recipe;
    poison.inverted = !poison.inverted;
    std::optional<Damage> damage;
    for (Bytes begin = extent.begin; begin < extent.end; begin += buffer.size()) {
      const Bytes bytes = std::min<Bytes>(buffer.size(), extent.end - begin);
      render(poison, begin, buffer.first(bytes));  // so that a read-back that does nothing cannot pass
      staging.download(base + begin, bytes);
      accumulate(damage, inspect(recipe, begin, buffer.first(bytes)));
    }
    return damage;
  }

  executor::KfdDriver* driver_;
};

/// Pinned pages cannot be swapped out, so spare ones must never be what makes a host run short.
Bytes room_for_spare_pages(const Program& program, const Topology& topology) {
  Bytes room = 4 * kGiB;
  for (std::size_t node = 0; node < topology.hosts.size(); ++node) {
    Bytes left = topology.hosts[node].available_bytes.value_or(0) / 4;
    for (const Buffer& buffer : program.buffers()) {
      if (program.is_here(buffer.place.device) && buffer.place.device.local() == host(node))
        left -= std::min(left, buffer.bytes);
    }
    if (!topology.hosts[node].only_by_name) room = std::min(room, left);
  }
  return room;
}

class LocalWorkspace final : public TestBuffers {
 public:
  LocalWorkspace(const Program& program, const Topology& topology, const executor::Numa& numa,
                 executor::GpuMemory* gpus, GpuTestData* gpu_data, std::map<BufferId, executor::Allocation> provided,
                 SparePages& spare_pages)
      : program_(&program), numa_(&numa), gpus_(gpus), gpu_data_(gpu_data), files_(make_scratch_files(program)) {
    const auto gpu_queue = std::ranges::find_if(
        program.queues, [](const Queue& queue) { return queue.device.is_gpu() && !queue.engine->crosses_nodes; });
    gpu_works_ = gpu_queue != program.queues.end() || program.delegated;
    connect_peers(topology);
    provided.merge(spare_pages.hand_on(program, pinned_buffers(), room_for_spare_pages(program, topology)));
    for (const auto& buffer : program.buffers()) {
      const BufferId id = buffers_.size();
      if (auto own = provided.extract(id)) {
        buffers_.push_back(std::move(own.mapped()));
        continue;
      }
      try {
        const bool in_memory = program.is_here(buffer.place.device) && !buffer.place.device.is_disk();
        executor::Allocation memory = in_memory ? allocate_buffer(id) : nullptr;
        buffers_.push_back(is_pinned_here(buffer) ? spare_pages.keep(program, id, std::move(memory))
                                                  : std::move(memory));
      } catch (const RunError& error) {
        throw RunError(fmt::format("cannot allocate {} on {} for buffer '{}': {}",
                                   format_rough_size(buffer.guarded_bytes()), to_string(buffer.place), buffer.name,
                                   error.what()));
      }
    }
    const Device first = program.queues.empty() ? host(0) : program.queues.front().device;
    const std::size_t node = first.is_gpu() ? topology.gpus[first.index].nearest_host.value_or(0) : first.index;
    const Bytes signal_bytes = std::max<std::size_t>(1, program.signals.size()) * kSignalStride;
    signals_ = allocate({host(node), gpu_works_ ? MemoryKind::coherent : MemoryKind::pageable}, signal_bytes);
    std::memset(signals_.get(), 0, signal_bytes);
  }

  [[nodiscard]] executor::Address address(const Span& span) const override {
    if (program_->place_of(span).device.is_disk()) return ScratchFile::kStart + span.offset;
    return executor::address_of(buffers_[span.buffer].get()) + kGuardBytes + span.offset;
  }
  [[nodiscard]] executor::Address signal_address(SignalId signal) const override {
    return executor::address_of(signals_.get()) + signal * kSignalStride;
  }
  std::uint64_t read(SignalId signal) override { return word(signal).load(std::memory_order_acquire); }
  void write(SignalId signal, std::uint64_t value) override { word(signal).store(value, std::memory_order_release); }

  void fill(std::span<const Extent> extents) override {
    Homes homes;
    for (const Extent& extent : extents) send_home(extent, homes);
    fill_homes(homes);
  }

  void fault_in(std::span<const Extent> extents) override {
    Homes homes;
    for (const Extent& extent : extents) {
      const Place& place = program_->buffers()[extent.buffer].place;
      if (place.memory == MemoryKind::managed || (place.device.is_host() && !is_pinned(place)))
        send_home(extent, homes);
    }
    fill_homes(homes);
  }

  std::optional<ExtentDamage> first_damage(std::span<const Extent* const> extents) override {
    Homes homes;
    for (const Extent* extent : extents) send_home(*extent, homes);
    std::optional<ExtentDamage> first;
    for (const auto& [buffer, own] : homes.files) keep_first(first, files_.at(buffer).first_damage(own));
    for (const auto& [gpu, own] : homes.gpus) keep_first(first, gpu_data_->first_damage(gpu, own));
    keep_first(first, first_host_damage(homes.host));
    return first;
  }

  std::optional<executor::DmaBuf> export_buffer(BufferId id) override {
    const Buffer& buffer = program_->buffers()[id];
    if (!buffer.place.device.is_gpu()) return std::nullopt;
    return gpus_->export_memory(buffer.place.device, buffers_[id].get(), buffer.guarded_bytes());
  }

  [[nodiscard]] std::optional<executor::DiskFile> disk_file(BufferId id) const override {
    const auto found = files_.find(id);
    return found != files_.end() && !buffers_[id] ? std::optional(found->second.file()) : std::nullopt;
  }

  void evict() override {
    std::set<Device> devices = working_devices(*program_);
    for (BufferId id = 0; id < buffers_.size(); ++id) {
      const Buffer& buffer = program_->buffers()[id];
      if (!buffers_[id]) continue;
      devices.insert(buffer.place.device);
      if (buffer.place.device.is_gpu()) continue;
      // On this thread alone, since the workers of engine cpu are spinning on the others.
      executor::evict_range(buffers_[id].get() + kGuardBytes, buffer.bytes);
    }
    for (const auto& [id, file] : files_) buffers_[id] ? file.evict_mapping(buffers_[id].get()) : file.evict();
    for (const Device device : devices) {
      if (device.is_gpu()) gpu_data_->evict(device);
    }
  }

  [[nodiscard]] Pages pages() const override {
    bool strayed = false;
    bool unconfirmed = false;
    std::set<std::string> lines;
    for (BufferId id = 0; id < buffers_.size(); ++id) {
      const Buffer& buffer = program_->buffers()[id];
      if (buffer.place.device.is_gpu() || !buffers_[id]) continue;
      std::vector<std::string> nodes;
      for (const std::size_t node : numa_->locate(buffers_[id].get(), buffer.guarded_bytes()))
        nodes.push_back(to_string(host(node)));
      const std::string asked = to_string(buffer.place.device.local());
      strayed = strayed || (!nodes.empty() && std::ranges::find(nodes, asked) == nodes.end());
      unconfirmed = unconfirmed || nodes != std::vector{asked};
      if (nodes.empty()) nodes.emplace_back("unknown nodes");
      lines.insert(fmt::format("{} on {}{}", host_kind(buffer.place), fmt::join(nodes, "+"),
                               nodes == std::vector{asked} ? "" : fmt::format(" (asked for {})", asked)));
    }
    return {fmt::format("{}{}", fmt::join(lines, "; "), huge_pages()), strayed, unconfirmed};
  }

 private:
  /// A list of extents, by where they are.
  struct Homes {
    std::vector<PlacedExtent> host;
    std::map<Device, std::vector<PlacedExtent>> gpus;
    std::map<BufferId, std::vector<PlacedExtent>> files;
    std::size_t count = 0;
  };

  void send_home(const Extent& extent, Homes& homes) const {
    const Buffer& buffer = program_->buffers()[extent.buffer];
    const Device device = buffer.place.device;
    const PlacedExtent placed{&extent, buffers_[extent.buffer].get(), homes.count++,
                              gpu_works_ && is_pinned_here(buffer)};
    if (device.is_host()) homes.host.push_back(placed);
    if (device.is_gpu()) homes.gpus[device].push_back(placed);
    if (device.is_disk()) homes.files[extent.buffer].push_back(placed);
  }

  void fill_homes(const Homes& homes) {
    for (const auto& [gpu, own] : homes.gpus) gpu_data_->fill(gpu, own);
    fill_host(homes.host);
    for (const auto& [buffer, own] : homes.files) files_.at(buffer).fill(own);
    for (const auto& [gpu, own] : homes.gpus) gpu_data_->finish_fills(gpu);
  }

  [[nodiscard]] bool is_pinned_here(const Buffer& buffer) const {
    return buffer.place.device.is_host() && program_->is_here(buffer.place.device) && is_pinned(buffer.place);
  }

  [[nodiscard]] std::vector<BufferId> pinned_buffers() const {
    std::vector<BufferId> ids;
    for (BufferId id = 0; id < program_->buffers().size(); ++id) {
      if (is_pinned_here(program_->buffers()[id])) ids.push_back(id);
    }
    return ids;
  }

  /// Of the first pageable buffer that is large enough for them.
  [[nodiscard]] std::string huge_pages() const {
    for (BufferId id = 0; id < buffers_.size(); ++id) {
      const Buffer& buffer = program_->buffers()[id];
      if (!buffers_[id] || buffer.place.device.is_gpu() || is_pinned(buffer.place) || files_.contains(id) ||
          buffer.bytes < 2 * kMiB)
        continue;
      const auto share = huge_page_share(executor::address_of(buffers_[id].get()));
      return share ? fmt::format("; {:.0f}% in huge pages", 100 * *share) : "";
    }
    return {};
  }

  [[nodiscard]] std::atomic_ref<std::uint64_t> word(SignalId signal) const {
    return std::atomic_ref(*executor::pointer_to<std::uint64_t>(signal_address(signal)));
  }

  [[nodiscard]] bool is_pinned(const Place& place) const {
    if (gpus_ == nullptr || place.memory == MemoryKind::pageable) return false;
    return gpu_works_ || place.memory != MemoryKind::standard;
  }

  [[nodiscard]] const char* host_kind(const Place& place) const {
    if (place.backing == Backing::file) return kMappedWord;
    return is_pinned(place) ? "pinned" : "pageable";
  }

  executor::Allocation allocate_buffer(BufferId id) {
    const Buffer& buffer = program_->buffers()[id];
    if (buffer.place.backing != Backing::file) return allocate(buffer.place, buffer.guarded_bytes());
    const executor::ScopedHandle policy = numa_->prefer(buffer.place.device.index);
    return files_.at(id).map();
  }

  executor::Allocation allocate(const Place& place, Bytes bytes) {
    if (place.device.is_gpu()) return gpus_->allocate(place, bytes);
    if (!is_pinned(place)) return numa_->allocate(place.device.index, bytes);
    const executor::ScopedHandle policy = numa_->prefer(place.device.index);
    return gpus_->allocate(place, bytes);
  }

  void connect_peers(const Topology& topology) {
    std::set<std::pair<Device, Device>> connected;
    for (TransferId id = 0; id < program_->transfers().size(); ++id) {
      const Transfer& transfer = program_->transfers()[id];
      const Device user = program_->carrier(id).by;
      if (!program_->is_here(user) || program_->carrier(id).engine->crosses_nodes) continue;
      for (const auto* side : {&transfer.from, &transfer.to}) {
        for (const auto& span : *side) {
          const Device owner = program_->place_of(span).device;
          if (user.is_gpu() && owner.is_gpu() && topology.gpus[user.index].link_to(owner.local()) != nullptr &&
              connected.emplace(user, owner).second)
            gpus_->connect(user, owner);
        }
      }
    }
  }

  const Program* program_;
  const executor::Numa* numa_;
  executor::GpuMemory* gpus_;
  GpuTestData* gpu_data_;
  bool gpu_works_ = false;
  std::map<BufferId, ScratchFile> files_;
  std::vector<executor::Allocation> buffers_;  // null for those on disks, and on other nodes
  executor::Allocation signals_;
};

}  // namespace

std::unique_ptr<GpuTestData> staged_test_data(executor::KfdDriver& driver) {
  return std::make_unique<StagedTestData>(driver);
}

std::unique_ptr<TestBuffers> LocalMemory::allocate(const Program& program) {
  std::map<BufferId, executor::Allocation> provided;
  if (engines_ != nullptr && program.delegated && !program.queues.empty())
    provided = engines_->at(program.queues.front().engine)->allocate_buffers(program, kGuardBytes);
  return std::make_unique<LocalWorkspace>(program, *topology_, *numa_, gpus_, gpu_data_, std::move(provided),
                                          spare_pages_);
}

}  // namespace xferlab::machine
