#include "api/binding/given_arrays.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "api/copies/arrays.hpp"
#include "base/text.hpp"

namespace xferlab::binding {
namespace {

/// What the engines ask of a buffer.
struct BufferNeeds {
  bool by_gpu = false;
  bool by_host = false;
  Bytes alignment = 1;
};

GivenArray locate_one(const std::string& name, const api::Array& array) {
  const std::vector<std::int64_t> strides = copies::strides_of(array);
  Bytes bytes = array.element_bytes;
  for (std::size_t axis = strides.size(); axis-- > 0; bytes *= static_cast<Bytes>(array.shape[axis])) {
    if (static_cast<Bytes>(strides[axis]) != bytes)
      throw api::BadCall(
          fmt::format("the array for '{}' is not contiguous; give the whole array, and describe its "
                      "strides with 'rows' and 'planes'",
                      name));
  }
  if (array.data == nullptr || bytes == 0) throw api::BadCall(fmt::format("the array for '{}' is empty", name));
  const Address start = executor::address_of(array.data);
  return {start,        bytes,           array.element_bytes,
          array.number, array.read_only, copies::locate_array(array, {start, start + bytes})};
}

void require_names(const Schedule& schedule, const GivenArrays& given) {
  constexpr std::size_t kMostNamed = 16;
  std::set<std::string> names;
  std::vector<std::string> missing;
  for (const Buffer& buffer : schedule.buffers) {
    if (buffer.is_scratch) continue;
    if (!names.insert(buffer.name).second)
      throw api::BadCall(
          fmt::format("two buffers of the case are called '{}'; name them under 'buffers'", buffer.name));
    if (!given.contains(buffer.name))
      missing.push_back(
          fmt::format("'{}' ({} on {})", buffer.name, counted(buffer.bytes, "byte"), to_string(buffer.place)));
  }
  for (const auto& [name, array] : given) {
    if (names.contains(name)) continue;
    const std::vector<std::string> known(names.begin(), names.end());
    throw api::BadCall(fmt::format("the case has no buffer '{}'; it has {}", name, first_few(known, kMostNamed)));
  }
  if (!missing.empty()) throw api::BadCall("there is no array for " + first_few(missing, kMostNamed));
}

/// The planner checks offsets, and takes each buffer to start at a page.
Bytes alignment_for(const Command& command, const Queue& queue, const Capabilities& can, ElementType type) {
  Bytes alignment = command.has_checksum() ? sizeof(std::uint32_t) : 1;
  if (command.sums()) alignment = element_bytes(type);
  if (command.op == Op::swap) alignment = can.swap_alignment.value_or(1);
  if (command.to.size() > 1 || queue.engine->runs_on == RunsOn::compute_units)
    alignment = std::max(alignment, can.fan_out_alignment);
  return alignment;
}

std::vector<BufferNeeds> needs_of(const BoundCase& bound) {
  std::vector<BufferNeeds> all(bound.program.buffers().size());
  for (const Queue& queue : bound.program.queues) {
    const Capabilities can = bound.capabilities(queue.device, queue.engine);
    for (const Command& command : queue.commands) {
      const Bytes alignment = alignment_for(command, queue, can, bound.program.schedule->numbers.type);
      for (const auto* side : {&command.from, &command.to}) {
        for (const Span& span : *side) {
          BufferNeeds& needs = all[span.buffer];
          (queue.device.is_gpu() ? needs.by_gpu : needs.by_host) = true;
          needs.alignment = std::max(needs.alignment, alignment);
        }
      }
    }
  }
  return all;
}

/// Gives the address that the engines use.
Address require_place(const Buffer& buffer, const BufferNeeds& needs, const GivenArray& array) {
  const auto& [residence, owner, known_end, on_gpu] = array.location;
  const bool is_on_gpu = residence == Residence::gpu;
  if (is_on_gpu ? buffer.place.device != gpu(owner) : !buffer.place.device.is_host()) {
    throw api::BadCall(fmt::format("buffer '{}' is on {}, but its array is on {}", buffer.name, to_string(buffer.place),
                                   is_on_gpu ? to_string(gpu(owner)) : "the host"));
  }
  if (buffer.place.memory == MemoryKind::pageable) return array.start;
  if (residence == Residence::pageable && (needs.by_gpu || buffer.place.memory != MemoryKind::standard)) {
    throw api::BadCall(
        fmt::format("buffer '{}' is pinned memory, but its array is pageable; pin it, or place the buffer "
                    "at {}",
                    buffer.name, to_string(Place{buffer.place.device, MemoryKind::pageable})));
  }
  if (needs.by_gpu && needs.by_host && on_gpu != array.start)
    throw api::BadCall(
        fmt::format("both a GPU and the host work on '{}', whose array has another address on each", buffer.name));
  return needs.by_gpu ? on_gpu : array.start;
}

/// Arrays may share bytes that the case only reads, or that it uses through one name only, as an all-gather in place
/// does.
void require_no_overlap(const Schedule& schedule, const std::vector<const GivenArray*>& arrays) {
  struct Use {
    Address begin;
    Address end;
    BufferId buffer;
    bool writes;
  };
  std::vector<Use> uses;
  for (const Transfer& transfer : schedule.transfers) {
    const auto add = [&](const Span& span, Pitch pitch, bool writes) {
      if (arrays[span.buffer] == nullptr) return;
      const Address begin = arrays[span.buffer]->start + span.offset;
      uses.push_back(
          {begin, begin + (transfer.shape ? transfer.shape->extent(pitch) : transfer.bytes), span.buffer, writes});
    };
    for (const Span& span : transfer.from) add(span, &Axis::from_pitch, transfer.exchanges());
    for (const Span& span : transfer.to) add(span, &Axis::to_pitch, true);
  }
  std::ranges::sort(uses, {}, &Use::begin);
  std::map<std::pair<BufferId, bool>, Address> open;  // how far each buffer's reads, and its writes, have reached
  for (const Use& use : uses) {
    std::erase_if(open, [&use](const auto& entry) { return entry.second <= use.begin; });
    for (const auto& [other, end] : open) {
      if (other.first == use.buffer || !(other.second || use.writes)) continue;
      throw api::BadCall(fmt::format("the arrays for '{}' and '{}' overlap, where the case writes",
                                     schedule.buffers[other.first].name, schedule.buffers[use.buffer].name));
    }
    Address& end = open[{use.buffer, use.writes}];
    end = std::max(end, use.end);
  }
}

/// Which buffers exchange bytes with a sum, directly or by copies.
std::vector<bool> summed_buffers(const Schedule& schedule) {
  std::vector<BufferId> leaders(schedule.buffers.size());
  std::iota(leaders.begin(), leaders.end(), 0);
  const auto leader_of = [&leaders](BufferId id) {
    while (leaders[id] != id) id = leaders[id] = leaders[leaders[id]];
    return id;
  };
  for (const Transfer& transfer : schedule.transfers) {
    if (transfer.to.empty()) continue;
    for (const auto* side : {&transfer.from, &transfer.to}) {
      for (const Span& span : *side) leaders[leader_of(span.buffer)] = leader_of(transfer.to.front().buffer);
    }
  }
  std::vector<bool> summed(leaders.size());
  for (const Transfer& transfer : schedule.transfers) {
    if (transfer.sums()) summed[leader_of(transfer.to.front().buffer)] = true;
  }
  for (BufferId id = 0; id < summed.size(); ++id) summed[id] = summed[leader_of(id)];
  return summed;
}

/// Other numbers would be added as what they are not. A description's `dtype` says nothing of a caller's raw bytes.
void require_summed_type(const BoundCase& bound, const std::string& name, const GivenArray& array) {
  using enum api::Number;
  const ElementType type = bound.program.schedule->numbers.type;
  const bool has_its_size = array.element_bytes == element_bytes(type);
  const bool is_raw = array.number == bits || (array.number == unknown && array.element_bytes == 1);
  const bool is_its_kind =
      array.number == unknown || array.number == (type == ElementType::bf16 ? brain_floating : floating);
  if (is_raw ? bound.caller_set_dtype && (has_its_size || array.element_bytes == 1) : has_its_size && is_its_kind)
    return;
  throw api::BadCall(fmt::format("the case sums '{}' as {}, but its array has another type, of {}; {}", name,
                                 name_of(type), counted(array.element_bytes, "byte"),
                                 is_raw ? "if it holds the bits of such numbers, say so with 'dtype' in 'set'"
                                        : "set 'dtype' to f32, f16 or bf16, which are all that xferlab sums"));
}

}  // namespace

GivenArrays locate_arrays(const api::Buffers& buffers) {
  GivenArrays given;
  for (const auto& [name, array] : buffers)
    given[name] = array ? std::optional(locate_one(name, *array)) : std::nullopt;
  return given;
}

std::vector<std::optional<Address>> match_arrays(const BoundCase& bound, const GivenArrays& given) {
  const Schedule& schedule = bound.program;
  require_names(schedule, given);
  const std::vector<BufferNeeds> needs = needs_of(bound);
  const std::vector<bool> written = written_buffers(schedule);
  const std::vector<bool> summed = summed_buffers(schedule);
  std::vector<std::optional<Address>> addresses(schedule.buffers.size());
  std::vector<const GivenArray*> arrays(addresses.size());
  for (BufferId id = 0; id < addresses.size(); ++id) {
    const Buffer& buffer = schedule.buffers[id];
    if (buffer.is_scratch) continue;
    const std::optional<GivenArray>& array = given.at(buffer.name);
    if (!array) continue;
    if (array->bytes != buffer.bytes)
      throw api::BadCall(fmt::format("buffer '{}' has {}, but its array has {}", buffer.name,
                                     counted(buffer.bytes, "byte"), array->bytes));
    if (written[id] && array->read_only)
      throw api::BadCall(fmt::format("the case writes to '{}', but its array is read-only", buffer.name));
    if (summed[id]) require_summed_type(bound, buffer.name, *array);
    const Address address = require_place(buffer, needs[id], *array);
    if (address % needs[id].alignment != 0) {
      throw api::BadCall(
          fmt::format("the array for '{}' must start at a multiple of {} bytes, for what its engine does with it",
                      buffer.name, needs[id].alignment));
    }
    addresses[id] = address;
    arrays[id] = &*array;
  }
  require_no_overlap(schedule, arrays);
  return addresses;
}

}  // namespace xferlab::binding
