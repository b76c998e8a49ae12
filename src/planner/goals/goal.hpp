#pragma once

#include <map>
#include "planner/cases/case.hpp"

namespace xferlab::planner {

/// These bytes of a rank's buffer must end up holding what those held at the start.
struct Need {
  Span from;
  Span to;
  Bytes bytes = 0;
  bool summed = false;  // `from` is in rank 0's input, and the same bytes of every other rank's are added
};

/// What a collective is for, however it is done. Rank R has the buffers inR and outR, which are numbered 2R and 2R + 1.
struct Goal {
  struct Side {
    Bytes start = 0;  // of the first chunk
    std::size_t chunks = 1;
  };

  Pattern pattern{};
  PlaceList ranks;
  Bytes size = 0;  // as the row gives it
  Bytes chunk_bytes = 0;
  std::array<Side, 2> sides;               // in, and out
  std::map<BufferId, Bytes> uneven_bytes;  // of each buffer, where a matrix gives the sizes
  bool in_place = false;                   // the results replace the inputs
  std::vector<Need> needs;
  std::vector<std::string> notes;
  ElementType dtype{};

  [[nodiscard]] Span input(std::size_t rank, std::size_t chunk = 0) const {
    return {2 * rank, sides[0].start + chunk * chunk_bytes};
  }
  [[nodiscard]] Span output(std::size_t rank, std::size_t chunk = 0) const {
    return in_place ? input(rank, chunk) : Span{2 * rank + 1, sides[1].start + chunk * chunk_bytes};
  }
  [[nodiscard]] std::size_t next(std::size_t rank, std::size_t hops) const { return (rank + hops) % ranks.size(); }
  [[nodiscard]] static std::size_t rank_of(const Span& span) { return span.buffer / 2; }
  /// The one span that the need copies, or all that it sums.
  [[nodiscard]] std::vector<Span> sources(const Need& need) const;
  [[nodiscard]] Buffer buffer(BufferId id) const;
  /// "out3.5"
  [[nodiscard]] std::string chunk_name(const Span& span) const;
};

/// Has each rank need its own chunk too, if the pattern gives it one.
void add_own_chunks(std::size_t root, Goal& goal);

/// Of the pattern, or else of the key `goal`. Nothing for random transfers, or listed ones without that key.
/// Throws Unsupported for a collective that its ranks or its size cannot have.
std::optional<Goal> goal_of(const Case& point);

}  // namespace xferlab::planner
