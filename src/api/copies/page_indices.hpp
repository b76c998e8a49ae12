#pragma once

// The indices of one call of Pages, checked on the host where they are there, and else by the GPU.

#include "api/copies/pools.hpp"

namespace xferlab::copies {

/// One end's.
struct PageNumbers {
  std::vector<std::uint32_t> on_host;
  executor::PageIndices on_gpu{};  // whose `index_bytes` is 0 if they are on the host

  [[nodiscard]] bool are_on_host() const { return on_gpu.index_bytes == 0; }
};

struct PageChoice {
  /// Throws BadCall or BadIndex.
  PageChoice(const Pools& pools, const api::Indices& to_indices, const api::Indices& from_indices);

  [[nodiscard]] bool is_on_host() const { return to.are_on_host() && from.are_on_host(); }
  /// Brings those on the GPU to the host, which waits for the stream, and checks them.
  void fetch(const Pools& pools, const api::CopyOptions& options);
  /// Of pages that are neighbours at both ends, as far as the host can see.
  [[nodiscard]] std::size_t count_stretches() const;
  /// Calls visit(to, from, count) for each of those. For indices on the host.
  template <class Visit>
  void for_each_stretch(const Visit& visit) const {
    for (std::size_t first = 0, end = 1; end <= count; ++end) {
      if (end < count && to.on_host[end] == to.on_host[end - 1] + 1 && from.on_host[end] == from.on_host[end - 1] + 1)
        continue;
      visit(to.on_host[first], from.on_host[first], end - first);
      first = end;
    }
  }

  std::size_t count;
  PageNumbers to;
  PageNumbers from;
};

/// Where a GPU reports the bad indices that it has seen.
class IndexFaults {
 public:
  /// Takes words of pinned memory for good, since a graph may write them at any later time.
  explicit IndexFaults(std::size_t gpu);

  [[nodiscard]] std::uint32_t* words() const { return words_; }
  /// Throws for a fault that has been written since the last call.
  void report() const;

 private:
  std::uint32_t* words_;
};

}  // namespace xferlab::copies
