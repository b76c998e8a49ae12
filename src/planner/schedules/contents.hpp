#pragma once

#include <functional>

#include "model/content.hpp"
#include "planner/schedules/order.hpp"

namespace xferlab::planner {

/// Follows a schedule's transfers symbolically, and so knows which sources' data each byte would hold.
class Contents {
 public:
  struct State {
    Content content;
    std::optional<TransferId> writer;
    bool read_first = false;  // the run uses what these bytes hold before it
    bool passed_on = false;   // they have been read since `writer` wrote them
  };
  using Visit = std::function<void(BufferId, const Stripes&, const State&)>;
  using Rewrite = std::function<void(TransferId writer, const State& old)>;

  /// Some of a run of bytes. Positions in `content` count from the start of that run.
  struct Part {
    Bytes begin = 0;
    Bytes end = 0;
    Content content;

    bool operator==(const Part&) const = default;
  };

  /// `on_overwrite` sees each piece of a buffer just before a transfer replaces it, and `on_rewrite` each that it
  /// leaves as it is.
  Contents(const Schedule& schedule, std::uint64_t salt, Visit on_overwrite = {}, Rewrite on_rewrite = {});

  /// A transfer with no destination changes nothing. Throws Unsupported for sums too deep to add exactly.
  void apply(TransferId id) { apply(id, schedule_->transfers[id]); }
  /// With `transfer` in the place of the schedule's own.
  void apply(TransferId id, const Transfer& transfer);
  /// In order, and none of them skips.
  std::vector<Part> read(const Span& span, Bytes bytes);
  /// The salt has no other effect than on these.
  static std::uint64_t seed_of(BufferId id, std::uint64_t salt) { return scramble(scramble(salt) + id) | 1U; }
  /// What the buffer holds before the run.
  [[nodiscard]] Content first_content(BufferId id) const { return {{{seed_of(id, salt_), 0}}, schedule_->numbers}; }
  /// With its guards.
  [[nodiscard]] const StridedMap<State>& of(BufferId id) const { return buffers_[id]; }
  /// Of any sum so far.
  [[nodiscard]] std::size_t most_terms() const { return most_terms_; }

 private:
  void copy(TransferId id, const Transfer& transfer);
  void mark_read(BufferId id, const Stripes& bytes);
  void write(BufferId id, const Stripes& bytes, const Content& content, TransferId writer);
  void write(const Span& span, const std::vector<Part>& parts, TransferId writer);
  std::vector<Part> add(const std::vector<Part>& left, const std::vector<Part>& right, TransferId id);

  const Schedule* schedule_;
  std::uint64_t salt_;
  Visit on_overwrite_;
  Rewrite on_rewrite_;
  std::size_t most_terms_ = 1;
  std::vector<bool> written_;
  std::vector<StridedMap<State>> buffers_;
  LoneRows lone_;
};

/// After all of its transfers.
Contents final_contents(const Schedule& schedule);

/// Throws Unsupported if rows would have to be followed one by one, and are too many.
void require_validation(const Schedule& schedule);

/// A transfer that leaves bytes as it found them, or as they were before the run, as the way back of a round trip does.
/// No check can see it fail.
std::optional<TransferId> find_round_trip(const Schedule& schedule, const RepeatTest& repeats);

}  // namespace xferlab::planner
