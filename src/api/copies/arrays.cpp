#include "api/copies/arrays.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace xferlab::copies {
namespace {

/// So that sums of a few extents cannot overflow.
constexpr Bytes kLargestArray = Bytes{1} << 56U;

Bytes checked_product(Bytes a, Bytes b) {
  Bytes product = 0;
  if (__builtin_mul_overflow(a, b, &product) || product > kLargestArray)
    throw api::BadCall(fmt::format("an array is over the limit of {}", format_size(kLargestArray)));
  return product;
}

/// Calls visit(count, stride) for each axis, last first.
template <class Visit>
void for_each_axis(const api::Array& array, const Visit& visit) {
  if (!array.strides.empty() && array.strides.size() != array.shape.size())
    throw api::BadCall(fmt::format("an array has {} axes, but {} strides", array.shape.size(), array.strides.size()));
  Bytes packed = array.element_bytes;
  for (std::size_t axis = array.shape.size(); axis-- > 0;) {
    if (array.shape[axis] < 0) throw api::BadCall("an array's shape has a negative length");
    const auto count = static_cast<Bytes>(array.shape[axis]);
    // The stride of an axis that is not walked may be anything.
    const std::int64_t stride =
        count <= 1 || array.strides.empty() ? static_cast<std::int64_t>(packed) : array.strides[axis];
    checked_product(count, stride < 0 ? 0 - static_cast<Bytes>(stride) : static_cast<Bytes>(stride));
    packed = checked_product(packed, count);
    visit(count, stride);
  }
}

executor::Location locate_end(const api::Array& array, Extent extent, Address start) {
  if (array.gpu) return {Residence::gpu, *array.gpu, 0, start};
  executor::GuestRuntime* runtime = started_guest();
  if (runtime == nullptr) return {Residence::pageable, 0, 0, start};
  const auto [low, high] = extent;
  executor::Location found = runtime->locate(low);
  found.on_gpu += start - low;
  // A program may have pinned only a part of an array.
  if (found.residence == Residence::pinned && high > found.known_end &&
      runtime->locate(high - 1).residence != Residence::pinned)
    found.residence = Residence::pageable;
  return found;
}

std::string home_text(const Home& home) {
  if (home.is_gpu()) return to_string(gpu(home.gpu));
  return home.residence == Residence::pinned ? "pinned memory" : "pageable memory";
}

}  // namespace

std::optional<std::size_t> Route::gpu() const {
  if (to.is_gpu()) return to.gpu;
  return from.is_gpu() ? std::optional(from.gpu) : std::nullopt;
}

executor::Heading Route::heading() const {
  if (!to.is_gpu()) return executor::Heading::outward;
  return to == from ? executor::Heading::within : executor::Heading::inward;
}

executor::Step Route::ordered_end() const {
  return heading() == executor::Heading::inward ? &Stride::from : &Stride::to;
}

std::string to_string(const Route& route) { return home_text(route.from) + " to " + home_text(route.to); }

std::vector<std::int64_t> strides_of(const api::Array& array) {
  std::vector<std::int64_t> strides;
  for_each_axis(array, [&strides](Bytes /*count*/, std::int64_t stride) { strides.insert(strides.begin(), stride); });
  return strides;
}

StridedCopy pair_arrays(const api::Array& to, const api::Array& from) {
  if (to.shape != from.shape) {
    throw api::BadCall(fmt::format("the destination has shape ({}), and the source ({})", fmt::join(to.shape, ", "),
                                   fmt::join(from.shape, ", ")));
  }
  if (to.type != from.type || to.element_bytes != from.element_bytes)
    throw api::BadCall("the destination and the source have different types, and a copy converts nothing");
  if (to.read_only) throw api::BadCall("the destination is read-only");
  StridedCopy copy{executor::address_of(to.data), executor::address_of(from.data), to.element_bytes};
  copy.axes.reserve(to.shape.size());
  for_each_axis(to, [&copy](Bytes count, std::int64_t stride) { copy.axes.push_back({count, 0, stride}); });
  auto axis = copy.axes.begin();
  for_each_axis(from, [&axis](Bytes /*count*/, std::int64_t stride) { axis++->from = stride; });
  if (copy.bytes() == 0) return {};
  if (to.data == nullptr || from.data == nullptr) throw api::BadCall("an array has elements, but no memory");
  return copy;
}

Route find_route(const api::Array& to, Extent written, const api::Array& from, Extent read, StridedCopy& copy) {
  const auto there = locate_end(to, written, copy.to);
  const auto here = locate_end(from, read, copy.from);
  const auto home = [](const executor::Location& end) {
    return Home{end.residence, end.residence == Residence::gpu ? end.gpu : 0};
  };
  const Route route{home(there), home(here), there.on_gpu != copy.to || here.on_gpu != copy.from};
  if (route.gpu() && !route.has(Residence::pageable)) {
    copy.to = there.on_gpu;
    copy.from = here.on_gpu;
  }
  return route;
}

executor::Location locate_array(const api::Array& array, Extent extent) {
  return locate_end(array, extent, extent.first);
}

}  // namespace xferlab::copies
