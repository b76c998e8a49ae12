#pragma once

#include "api/binding/bound_case.hpp"

namespace xferlab::binding {

/// Every buffer of a case, within reach of the GPUs that work on it.
class BoundMemory {
 public:
  /// Allocates those that have no address.
  BoundMemory(const BoundCase& bound, const std::vector<std::optional<executor::Address>>& given);

  [[nodiscard]] executor::Address address(const Span& span) const { return addresses_[span.buffer] + span.offset; }

 private:
  void connect_peers(const BoundCase& bound) const;

  std::vector<executor::Address> addresses_;
  std::vector<executor::Allocation> own_;
};

/// Those buffers, and fresh signals.
std::shared_ptr<executor::Workspace> make_workspace(const BoundCase& bound, const Program& program,
                                                    std::shared_ptr<const BoundMemory> memory);

}  // namespace xferlab::binding
