#pragma once

#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <variant>
#include <vector>
#include "base/error.hpp"
#include "base/units.hpp"
#include "model/chase.hpp"
#include "model/element_type.hpp"
#include "model/place.hpp"
#include "model/shape.hpp"

namespace xferlab {

using BufferId = std::size_t;
using TransferId = std::size_t;

/// Checked bytes on each side of a buffer. A whole page, so that the buffer keeps its allocation's alignment.
inline constexpr Bytes kGuardBytes = 4 * kKiB;

struct Buffer {
  std::string name;
  Place place;
  Bytes bytes = 0;
  bool named = true;                     // false for the buffer that a bare place gets
  std::optional<std::size_t> rank = {};  // whose it is, in a collective
  bool is_scratch = false;               // the planner added it, for data on their way

  [[nodiscard]] Bytes guarded_bytes() const { return bytes + 2 * kGuardBytes; }
};

/// Where a run of bytes starts.
struct Span {
  BufferId buffer = 0;
  Bytes offset = 0;

  auto operator<=>(const Span&) const = default;
};

/// Keeps a device's compute units busy, and has no ends.
struct Compute {
  Device on;
  Micros time{};  // that it takes when alone
};

struct Transfer {
  /// Every destination gets the sum of the sources, and may be one of them.
  struct Copy {};
  /// Its one source and its one destination trade contents.
  struct Exchange {};
  /// A chase has one source, and no destination.
  using Operation = std::variant<Copy, Exchange, Chase, Compute>;

  std::string name;
  Operation operation;
  std::vector<Span> from;
  std::vector<Span> to;
  Bytes bytes = 0;                // in all of its rows
  std::vector<TransferId> after;  // sorted
  std::size_t group = 0;          // the issuing rank, so that ranks on one device keep their own queues
  std::size_t entry = 0;          // which of its case's listed transfers it comes from
  SourceLocation where;
  std::size_t step = 0;  // transfers of later steps take the queues of earlier ones
  bool background = false;
  bool unnamed = false;    // by its description, so that `name` is made of its number in the list
  Micros due{};            // it is not submitted until so long after a run starts
  std::size_t repeat = 0;  // which of the schedule's repeats it is in; it waits for all of the one before
  std::shared_ptr<const Shape> shape = {};  // of a copy with several rows

  [[nodiscard]] bool exchanges() const { return std::holds_alternative<Exchange>(operation); }
  [[nodiscard]] const Chase* chase() const { return std::get_if<Chase>(&operation); }
  [[nodiscard]] const Compute* compute() const { return std::get_if<Compute>(&operation); }
  [[nodiscard]] bool waits() const { return repeat != 0 || !after.empty(); }
  [[nodiscard]] bool sums() const { return from.size() > 1 && !to.empty(); }
  /// Whether a destination is also a source.
  [[nodiscard]] bool accumulates() const;
  [[nodiscard]] Bytes row_bytes() const { return shape ? shape->width : bytes; }
  /// Visits the bytes of an end that starts at `offset`, a plane at a time.
  template <class Visit>
  void for_each_plane(Pitch end, Bytes offset, const Visit& visit) const {
    if (!shape) return visit(Stripes{offset, bytes});
    shape->for_each_plane(offset, offset, [&](const Stripes& source, const Stripes& destination) {
      visit(end == &Axis::from_pitch ? source : destination);
    });
  }
};

/// What is copied where, and in which order. It knows nothing of engines.
struct Schedule {
  std::vector<Buffer> buffers;
  std::vector<Transfer> transfers;  // each comes after those that it waits for
  Bytes size = 0;                   // as the row gives it
  std::vector<std::string> notes;
  Numbers numbers = {};
  bool replayed = false;          // from a profile, and so made in order and free of races
  bool partly_validated = false;  // some transfer could fail, and leave every byte as it should be

  [[nodiscard]] const Place& place_of(const Span& span) const { return buffers[span.buffer].place; }
  [[nodiscard]] bool has_dependencies() const;
  [[nodiscard]] bool has_sums() const;
  [[nodiscard]] bool has_shapes() const;
  [[nodiscard]] bool has_background() const;
  [[nodiscard]] bool has_compute() const;
};

/// How long each device would take over its compute steps, one after another.
std::map<Device, Micros> compute_times(const Schedule& schedule);

/// Which buffers any transfer writes.
std::vector<bool> written_buffers(const Schedule& schedule);

/// Payload delivered, counted once at each destination. A transfer with no destination counts what it reads.
Bytes moved_bytes(const Transfer& transfer);
/// Without the background.
Bytes moved_bytes(const Schedule& schedule);

/// Where the spans are, as results name them.
std::vector<Place> named_places(const Schedule& schedule, const std::vector<Span>& spans);
/// The places of some spans: "gpu0", "gpu1+gpu2", or "none".
std::string describe_places(const Schedule& schedule, const std::vector<Span>& spans);
/// "gpu0 -> gpu1"
std::string describe_route(const Schedule& schedule, const std::vector<Span>& from, const std::vector<Span>& to,
                           bool exchange);
/// "buffer" or "buffer+offset", as a description spells it.
std::string span_text(const Schedule& schedule, const Span& span);
/// "transfer 'out' (gpu0 -> host0)"
std::string describe_transfer(const Schedule& schedule, TransferId id);

/// What a read with no destination reports: its 32-bit words added modulo 2^32.
std::uint32_t checksum(std::span<const std::byte> bytes);

}  // namespace xferlab
