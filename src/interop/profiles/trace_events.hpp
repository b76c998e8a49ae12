#pragma once

#include <array>
#include <functional>
#include <optional>
#include <stdexcept>
#include <string>

#include "interop/profiles/pytorch.hpp"

namespace xferlab::interop::traces {

/// The members of an event that matter here. Those from `device` on are in its `args`.
enum class Member : std::uint8_t {
  phase,
  category,
  name,
  pid,
  tid,
  start,
  duration,
  device,
  stream,
  call,
  external_id,
  bytes,
  size,
  from_device,
  to_device,
  in_device,
  collective,
  elements_in,
  elements_out,
  dtype,
  group_size,
  split_in,
  split_out,
  other
};

/// One event of Chrome's trace format. Profilers write numbers as strings too.
class TraceEvent {
 public:
  void clear() {
    for (Cell& cell : cells_) cell.is_set = false;
  }
  void set(Member member, std::string_view text) {
    Cell& own = cells_[static_cast<std::size_t>(member)];
    own.is_set = true;
    own.text = text;
  }

  [[nodiscard]] bool has(Member member) const { return cell(member).is_set; }
  [[nodiscard]] std::string_view text(Member member) const {
    return has(member) ? std::string_view(cell(member).text) : std::string_view();
  }
  [[nodiscard]] std::optional<double> number(Member member) const;
  [[nodiscard]] std::optional<std::uint64_t> whole(Member member) const;

 private:
  struct Cell {
    bool is_set = false;
    std::string text;  // keeps its memory from one event to the next
  };

  [[nodiscard]] const Cell& cell(Member member) const { return cells_[static_cast<std::size_t>(member)]; }

  std::array<Cell, static_cast<std::size_t>(Member::other)> cells_;
};

/// Thrown by whoever takes an event, and given the event's place in the file.
class BadEvent : public std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// Streams the events of a file in that format. Throws a located InputError.
void read_trace_events(const std::string& name, const NextBlock& next_block,
                       const std::function<void(const TraceEvent&)>& take);

}  // namespace xferlab::interop::traces
