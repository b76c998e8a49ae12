#pragma once

// The caller's arrays, and whether they can stand for the buffers of a case.

#include "api/binding/bound_case.hpp"
#include "executor/engines/gpu/guest.hpp"
#include "xferlab/bind.hpp"

namespace xferlab::binding {

using executor::Address;
using executor::Residence;

struct GivenArray {
  Address start = 0;
  Bytes bytes = 0;
  Bytes element_bytes = 0;
  api::Number number{};
  bool read_only = false;
  executor::Location location;
};

using GivenArrays = std::map<std::string, std::optional<GivenArray>>;

/// Throws BadCall for one that is not contiguous.
GivenArrays locate_arrays(const api::Buffers& buffers);

/// The address that the engines use for each buffer, or nothing if the plan is to allocate it. Throws BadCall.
std::vector<std::optional<Address>> match_arrays(const BoundCase& bound, const GivenArrays& given);

}  // namespace xferlab::binding
