#pragma once

// From a caller's arrays to the executor's copies.

#include "api/copies/guest.hpp"
#include "executor/engines/gpu/run_plan.hpp"

namespace xferlab::copies {

using executor::Stride;
using executor::StridedCopy;

/// Where an array is.
struct Home {
  Residence residence{};
  std::size_t gpu = 0;  // whose memory it is; 0 for the host's

  auto operator<=>(const Home&) const = default;
  [[nodiscard]] bool is_gpu() const { return residence == Residence::gpu; }
};

struct Route {
  Home to;
  Home from;
  bool is_remapped = false;  // its pinned memory has other addresses on a GPU than on the host

  auto operator<=>(const Route&) const = default;
  [[nodiscard]] bool has(Residence residence) const { return to.residence == residence || from.residence == residence; }
  [[nodiscard]] bool joins_two_gpus() const { return to.is_gpu() && from.is_gpu() && to.gpu != from.gpu; }
  /// The one that makes the copy.
  [[nodiscard]] std::optional<std::size_t> gpu() const;
  [[nodiscard]] executor::Heading heading() const;
  /// The end that is walked in order: the one across a link, or else the destination.
  [[nodiscard]] executor::Step ordered_end() const;
};

/// "pinned memory to gpu0"
std::string to_string(const Route& route);

/// The strides of an array, in bytes, whether or not it gives them. Throws BadCall if it is malformed.
std::vector<std::int64_t> strides_of(const api::Array& array);

/// The copy between two arrays, with an axis for each of theirs, last first; of no width if they are empty. Throws
/// BadCall if they differ in shape or type, or the destination is read-only.
StridedCopy pair_arrays(const api::Array& to, const api::Array& from);

/// Finds where two arrays are, given the addresses that each spans. Pinned memory may have another address on a GPU,
/// which the copy between them then gets.
using Extent = std::pair<Address, Address>;
Route find_route(const api::Array& to, Extent written, const api::Array& from, Extent read, StridedCopy& copy);
/// The same for one array that starts where its extent does.
executor::Location locate_array(const api::Array& array, Extent extent);

}  // namespace xferlab::copies
