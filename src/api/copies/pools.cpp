#include "api/copies/pools.hpp"

#include <fmt/format.h>

#include <limits>

#include "api/copies/overlap.hpp"
#include "base/text.hpp"

namespace xferlab::copies {
namespace {

api::Array first_page(api::Array layer) {
  layer.strides = strides_of(layer);
  layer.shape.erase(layer.shape.begin());
  layer.strides.erase(layer.strides.begin());
  return layer;
}

/// All of a layer, as both ends of a copy.
StridedCopy whole_layer(api::Array layer) {
  layer.read_only = false;
  StridedCopy copy = pair_arrays(layer, layer);
  copy.order_by(&Stride::to);
  return copy;
}

Bytes count_pages(std::span<const api::Array> layers, const char* end) {
  for (std::size_t i = 0; i < layers.size(); ++i) {
    if (layers[i].shape.empty()) throw api::BadCall(fmt::format("{} layer {} has no axis to count pages", end, i));
    if (layers[i].shape.front() != layers.front().shape.front()) {
      throw api::BadCall(fmt::format("{} layer {} has {} pages, and layer 0 has {}", end, i, layers[i].shape.front(),
                                     layers.front().shape.front()));
    }
  }
  if (whole_layer(layers.front()).width == 0) throw api::BadCall(fmt::format("the {} pool is empty", end));
  const auto pages = static_cast<Bytes>(layers.front().shape.front());
  constexpr Bytes kMostPages = std::numeric_limits<std::int32_t>::max();
  if (pages > kMostPages) throw api::BadCall(fmt::format("the {} pool is over the limit of {} pages", end, kMostPages));
  return pages;
}

/// Whether they are the same pool. Any other overlap is refused.
bool check_overlap(std::span<const api::Array> to, std::span<const api::Array> from) {
  std::vector<StridedCopy> written;
  bool are_one = true;
  for (std::size_t i = 0; i < to.size(); ++i) {
    if (writes_a_byte_twice(written.emplace_back(whole_layer(to[i]))))
      throw api::BadCall(fmt::format("destination layer {} overlaps itself", i));
    are_one = are_one && to[i].data == from[i].data && to[i].shape == from[i].shape &&
              strides_of(to[i]) == strides_of(from[i]);
  }
  if (const auto found = find_overlap(written, false))
    throw api::BadCall(fmt::format("destination layers {} and {} overlap", found->first.copy, found->second.copy));
  for (std::size_t source = 0; source < from.size() && !are_one; ++source) {
    const StridedCopy read = whole_layer(from[source]);
    for (std::size_t i = 0; i < written.size(); ++i) {
      if (share_a_byte(written[i], &Stride::to, read, &Stride::from))
        throw api::BadCall(fmt::format("destination layer {} overlaps source layer {}", i, source));
    }
  }
  return are_one;
}

}  // namespace

Pools::Pools(std::span<const api::Array> to, std::span<const api::Array> from) : layers(to.size()) {
  if (to.size() != from.size() || to.empty()) {
    throw api::BadCall(fmt::format("the destination has {}, and the source {}; both need the same, and at least one",
                                   counted(to.size(), "layer"), from.size()));
  }
  to_pages = count_pages(to, "destination");
  from_pages = count_pages(from, "source");
  for (std::size_t i = 0; i < layers; ++i) {
    StridedCopy page;
    try {
      page = pair_arrays(first_page(to[i]), first_page(from[i]));
    } catch (const api::BadCall& error) {
      throw api::BadCall(fmt::format("in a page of layer {}, {}", i, error.what()));
    }
    if (page.width == 0) throw api::BadCall(fmt::format("the pages of layer {} are empty", i));
    const Route own = find_route(to[i], whole_layer(to[i]).extent(&Stride::to), from[i],
                                 whole_layer(from[i]).extent(&Stride::from), page);
    if (i != 0 && own != route) {
      throw api::BadCall(
          fmt::format("layer {} goes from {}, and layer 0 from {}", i, to_string(own), to_string(route)));
    }
    route = own;
    const executor::RunEnds start{std::exchange(page.from, 0), std::exchange(page.to, 0)};
    page.order_by(route.ordered_end());
    const Stride between{1, strides_of(from[i]).front(), strides_of(to[i]).front()};
    if (groups.empty() || groups.back().page != page || groups.back().between_pages != between)
      groups.push_back({i, page, between, {}});
    groups.back().layers.push_back(start);
  }
  are_one = check_overlap(to, from);
}

}  // namespace xferlab::copies
