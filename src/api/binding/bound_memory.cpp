#include "api/binding/bound_memory.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <atomic>
#include <cstring>
#include <new>

#include "api/copies/guest.hpp"

namespace xferlab::binding {
namespace {

using executor::Address;

/// Host memory is pinned where a GPU works in the case.
executor::Allocation allocate_for(const BoundCase& bound, const Place& place, Bytes bytes) {
  const bool gpu_works = std::ranges::any_of(bound.program.queues, &Device::is_gpu, &Queue::device);
  if (place.device.is_gpu() || (gpu_works && place.memory != MemoryKind::pageable))
    return bound.runtime->allocate(place, bytes);
  static constexpr std::align_val_t kPage{4 * kKiB};
  auto* start = static_cast<std::byte*>(operator new(bytes, kPage, std::nothrow));
  if (start == nullptr) throw RunError(fmt::format("there is no room for {} on the host", format_size(bytes)));
  return {start, [](std::byte* pointer) { operator delete(pointer, kPage); }};
}

class BoundWorkspace final : public executor::Workspace {
 public:
  BoundWorkspace(const BoundCase& bound, const Program& program, std::shared_ptr<const BoundMemory> memory)
      : memory_(std::move(memory)),
        signals_(allocate_for(bound, {host(0), MemoryKind::coherent}, program.signals.size() * kSignalStride)) {
    std::memset(signals_.get(), 0, program.signals.size() * kSignalStride);
  }

  [[nodiscard]] Address address(const Span& span) const override { return memory_->address(span); }
  [[nodiscard]] Address signal_address(SignalId signal) const override {
    return executor::address_of(signals_.get()) + signal * kSignalStride;
  }
  std::uint64_t read(SignalId signal) override { return word(signal).load(std::memory_order_acquire); }
  void write(SignalId signal, std::uint64_t value) override { word(signal).store(value, std::memory_order_release); }

 private:
  [[nodiscard]] std::atomic_ref<std::uint64_t> word(SignalId signal) const {
    return std::atomic_ref(*executor::pointer_to<std::uint64_t>(signal_address(signal)));
  }

  std::shared_ptr<const BoundMemory> memory_;
  executor::Allocation signals_;
};

}  // namespace

BoundMemory::BoundMemory(const BoundCase& bound, const std::vector<std::optional<Address>>& given) {
  for (BufferId id = 0; id < given.size(); ++id) {
    const Buffer& buffer = bound.program.buffers()[id];
    const std::optional<Address>& address = given[id];
    if (!address) own_.push_back(allocate_for(bound, buffer.place, buffer.bytes));
    addresses_.push_back(address ? *address : executor::address_of(own_.back().get()));
  }
  connect_peers(bound);
}

void BoundMemory::connect_peers(const BoundCase& bound) const {
  const Program& program = bound.program;
  std::set<std::pair<Device, BufferId>> tried;
  for (TransferId id = 0; id < program.transfers().size(); ++id) {
    const Transfer& transfer = program.transfers()[id];
    const Carrier& carrier = program.carrier(id);
    for (const auto* side : {&transfer.from, &transfer.to}) {
      for (const Span& span : *side) {
        const Device owner = program.place_of(span).device;
        if (!carrier.by.is_gpu() || !owner.is_gpu() || owner == carrier.by ||
            !tried.emplace(carrier.by, span.buffer).second)
          continue;
        if (copies::guest().borrow(carrier.by.index, nullptr)->reach(owner.index, addresses_[span.buffer])) continue;
        if (bound.capabilities(carrier.by, carrier.engine).stages) {
          tried.erase({carrier.by, span.buffer});  // another engine may need it too
          continue;
        }
        throw api::BadCall(fmt::format("the memory of '{}' is not mapped on {}, whose engine {} works on it",
                                       program.buffers()[span.buffer].name, to_string(carrier.by),
                                       name_of(carrier.engine)));
      }
    }
  }
}

std::shared_ptr<executor::Workspace> make_workspace(const BoundCase& bound, const Program& program,
                                                    std::shared_ptr<const BoundMemory> memory) {
  return std::make_shared<BoundWorkspace>(bound, program, std::move(memory));
}

}  // namespace xferlab::binding
