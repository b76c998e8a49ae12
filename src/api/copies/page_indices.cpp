#include "api/copies/page_indices.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <atomic>
#include <cstring>
#include <mutex>

#include "base/text.hpp"

namespace xferlab::copies {
namespace {

using executor::IndexFault;

[[noreturn]] void refuse_index(const char* end, std::ptrdiff_t place, std::int64_t index, Bytes pages) {
  throw api::BadIndex(fmt::format("{} index {} is {}, and the pool has {}", end, place, index, counted(pages, "page")));
}

template <class Index>
void read_indices(const api::Indices& indices, Bytes pages, const char* end, std::vector<std::uint32_t>& out) {
  out.resize(indices.count);
  const auto* next = static_cast<const std::byte*>(indices.data);
  const std::int64_t step = indices.step;
  for (std::int64_t at = 0; std::uint32_t& page : out) {
    Index index = 0;
    std::memcpy(&index, next + std::exchange(at, at + step), sizeof index);
    if (static_cast<Bytes>(index) >= pages) [[unlikely]]
      refuse_index(end, &page - out.data(), index, pages);
    page = static_cast<std::uint32_t>(index);
  }
}

PageNumbers numbers_of(const api::Indices& indices, Bytes pages, const char* end, const Route& route) {
  if (indices.index_bytes != sizeof(std::int32_t) && indices.index_bytes != sizeof(std::int64_t))
    throw api::BadCall(fmt::format("the {} indices are not of 32 or 64 bits", end));
  PageNumbers numbers;
  numbers.on_gpu.pool_pages = pages;
  if (indices.count == 0) return numbers;
  executor::GuestRuntime* runtime = started_guest();
  const Address at = executor::address_of(indices.data);
  const executor::Location where = runtime != nullptr ? runtime->locate(at) : executor::Location{};
  if (where.residence != Residence::gpu) {
    (indices.index_bytes == sizeof(std::int32_t) ? read_indices<std::int32_t>
                                                 : read_indices<std::int64_t>)(indices, pages, end, numbers.on_host);
    return numbers;
  }
  if (route.gpu() != where.gpu)
    throw api::BadCall(
        fmt::format("the {} indices are on {}, which does not make this copy", end, to_string(gpu(where.gpu))));
  if ((at | static_cast<Bytes>(indices.step)) % indices.index_bytes != 0)
    throw api::BadCall(fmt::format("the {} indices are not aligned", end));
  numbers.on_gpu = {at, static_cast<Bytes>(indices.step), pages, 0, static_cast<std::uint8_t>(indices.index_bytes)};
  return numbers;
}

void check_repeats(const Pools& pools, const PageChoice& choice) {
  // A set of all the pool's pages is kept, and left empty, so that a call costs only as much as its own pages.
  thread_local std::vector<std::uint8_t> kept;
  if (kept.size() < pools.to_pages) kept.resize(pools.to_pages);
  std::uint8_t* const is_written = kept.data();
  const auto& written = choice.to.on_host;
  const auto twice = std::ranges::find_if(
      written, [is_written](std::uint32_t page) { return std::exchange(is_written[page], 1) != 0; });
  const auto& read = choice.from.on_host;
  const auto both = pools.are_one
                        ? std::ranges::find_if(read, [is_written](std::uint32_t page) { return is_written[page] != 0; })
                        : read.end();
  for (const std::uint32_t page : written) is_written[page] = 0;
  if (twice != written.end()) throw api::BadCall(fmt::format("destination page {} is named twice", *twice));
  if (both != read.end()) throw api::BadCall(fmt::format("page {} is both a source and a destination", *both));
}

}  // namespace

PageChoice::PageChoice(const Pools& pools, const api::Indices& to_indices, const api::Indices& from_indices)
    : count(to_indices.count),
      to(numbers_of(to_indices, pools.to_pages, "destination", pools.route)),
      from(numbers_of(from_indices, pools.from_pages, "source", pools.route)) {
  if (to_indices.count != from_indices.count)
    throw api::BadCall(fmt::format("there are indices of {} and {}", counted(count, "destination"),
                                   counted(from_indices.count, "source")));
  if (pools.are_one && to.are_on_host() != from.are_on_host())
    throw api::BadCall("within one pool, the indices of both ends must be on the host, or both on the GPU");
  check_repeats(pools, *this);
}

std::size_t PageChoice::count_stretches() const {
  if (!is_on_host()) return count;
  std::uint32_t joins = 0;
  for (std::size_t i = 1; i < count; ++i)
    joins += ((to.on_host[i] - to.on_host[i - 1] - 1) | (from.on_host[i] - from.on_host[i - 1] - 1)) == 0 ? 1U : 0U;
  return count - joins;
}

void PageChoice::fetch(const Pools& pools, const api::CopyOptions& options) {
  const CallStream stream(pools.route.gpu().value_or(0), options);
  if (stream.is_capturing()) throw api::BadCall("a copy of pageable memory cannot be captured in a graph");
  for (const auto& [numbers, end] : {std::pair(&to, "destination"), {&from, "source"}}) {
    if (numbers->are_on_host()) continue;
    const executor::PageIndices there = numbers->on_gpu;
    const StridedCopy all{0, there.at, there.index_bytes, {{count, static_cast<std::int64_t>(there.index_step), 0}}};
    const auto [low, high] = all.extent(&Stride::from);
    std::vector<std::byte> bytes(high - low);
    stream->stream().copy({bytes.data(), executor::pointer_to(low), bytes.size()});
    stream->synchronize();
    api::Indices here(executor::pointer_to<std::int32_t>(executor::address_of(&bytes[there.at - low])), count);
    here.index_bytes = there.index_bytes;
    here.step = all.axes.front().from;
    *numbers = numbers_of(here, there.pool_pages, end, pools.route);
  }
  check_repeats(pools, *this);
}

IndexFaults::IndexFaults(std::size_t gpu) {
  constexpr auto kKinds = static_cast<std::size_t>(IndexFault::kinds);
  constexpr Bytes kSlab = 64 * kKiB;
  static std::mutex mutex;
  static std::span<std::uint32_t> unused;
  static const executor::GuestRuntime* owner = nullptr;
  const std::scoped_lock lock(mutex);
  if (std::exchange(owner, &guest()) != owner || unused.size() < kKinds) {
    const Address slab = executor::address_of(guest().borrow(gpu, nullptr)->allocate_pinned(kSlab).release());
    unused = {executor::pointer_to<std::uint32_t>(slab), kSlab / sizeof(std::uint32_t)};
    std::ranges::fill(unused, 0);
  }
  words_ = std::exchange(unused, unused.subspan(kKinds)).data();
}

void IndexFaults::report() const {
  const auto takes = [this](IndexFault fault) {
    const std::atomic_ref word(words_[static_cast<std::size_t>(fault)]);
    return word.load() != 0 && word.exchange(0) != 0;
  };
  if (takes(IndexFault::out_of_range))
    throw api::BadIndex("an earlier call had an index on the GPU that was out of range, and left that page out");
  if (takes(IndexFault::named_twice))
    throw api::BadCall(
        "an earlier call's indices on the GPU named a destination page twice, so that page may be mixed");
  if (takes(IndexFault::read_and_written))
    throw api::BadCall("an earlier call's indices on the GPU named a page as both a source and a destination");
}

}  // namespace xferlab::copies
