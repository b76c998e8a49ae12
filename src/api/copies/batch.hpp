#pragma once

#include "api/copies/ways.hpp"
#include "executor/engines/gpu/stream_copies.hpp"

namespace xferlab::copies {

/// Checked copies, sorted by their routes.
class Batch {
 public:
  /// Throws BadCall for anything that makes the call a bad one.
  static Batch of(std::span<const api::Array> to, std::span<const api::Array> from, bool is_list);
  /// Copies that are known to be good.
  Batch(const Route& route, std::vector<StridedCopy> copies);

  api::Receipt run(const api::CopyOptions& options) const;  // NOLINT(modernize-use-nodiscard)
  [[nodiscard]] std::string explain(const api::CopyOptions& options) const;

 private:
  struct Group {
    Work work;
    std::vector<StridedCopy> copies;
  };

  Batch() = default;
  void add(const Route& route, StridedCopy copy);
  void finish();
  [[nodiscard]] Address pinned_address() const;
  static void run(const Group& group, Choice choice, CallStream& stream);

  std::vector<Group> groups_;
  std::optional<std::size_t> gpu_;  // that makes the copies
};

/// What a kernel on this stream needs to know of a route.
executor::KernelRoute kernel_route(const CallStream& stream, const Route& route, std::optional<std::size_t> max_blocks);

}  // namespace xferlab::copies
