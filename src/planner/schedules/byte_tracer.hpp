#pragma once

#include <functional>
#include <optional>
#include <span>
#include <unordered_map>
#include <vector>

#include "planner/schedules/contents.hpp"

namespace xferlab::planner {

/// Where some bytes began. A fill's began in no buffer.
struct ByteOrigin {
  std::optional<BufferId> buffer;
  std::optional<Stripes> bytes = {};  // if they were rows of one pitch there
};

/// Bytes that one transfer brought to one buffer, and what became of them.
struct Arrival {
  TransferId by = 0;
  BufferId buffer = 0;
  Stripes bytes;
  std::vector<ByteOrigin> origins;  // several, of a sum
  bool passed_on = false;           // a later transfer took them further
  bool replaced = false;            // and then one overwrote them
};

/// Whether a transfer reads a buffer that an earlier one has written.
bool passes_bytes_on(const Schedule& schedule);

/// Follows bytes through transfers, from where they begin to each place that they reach.
class ByteTracer {
 public:
  struct Observer {
    /// Bytes that are taken as they were before the run. Calls may overlap.
    std::function<void(BufferId, const Stripes&)> input;
    /// Once for each time that a byte is written.
    std::function<void(const Arrival&)> arrival;
  };

  /// Unless it `follows`, all bytes begin at their transfer's source and stay, which is far quicker to say.
  ByteTracer(const Schedule& schedule, bool follows, Observer observer);
  ByteTracer(const ByteTracer&) = delete;
  ByteTracer& operator=(const ByteTracer&) = delete;
  ~ByteTracer() = default;

  /// In the schedule's order. `transfer` may stand in for the schedule's own, and must have a destination.
  void apply(TransferId id, const Transfer& transfer);
  /// Tells the observer what only the end of the run settles.
  void finish();

 private:
  void arrive_directly(TransferId id, const Transfer& transfer, std::span<const Span> from, std::span<const Span> to);
  void settle(BufferId buffer, const Stripes& guarded, const Contents::State& state, bool overwritten);

  Observer observer_;
  std::optional<Contents> contents_;
  std::vector<bool> written_;                            // of each buffer, by any transfer
  std::unordered_map<std::uint64_t, BufferId> by_seed_;  // whose first content each term is
  Arrival arrival_;                                      // reused, to spare an allocation for each transfer
};

}  // namespace xferlab::planner
