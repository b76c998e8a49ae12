#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "model/error.hpp"
#include "model/settings.hpp"

namespace xferlab {

using BufferId = std::size_t;
using TransferId = std::size_t;
using SignalId = std::size_t;
using QueueId = std::size_t;

/// Checked bytes on each side of a buffer. A whole page, so that the buffer keeps its allocation's alignment.
inline constexpr Bytes kGuardBytes = 4 * kKiB;

/// Signals get a cache line each, so that watching one does not disturb the writing of the next.
inline constexpr Bytes kSignalStride = 64;

struct Buffer {
  std::string name;
  Place place;
  Bytes bytes = 0;
  bool named = true;  // false for the buffer that a bare place gets

  [[nodiscard]] Bytes guarded_bytes() const { return bytes + 2 * kGuardBytes; }
};

/// Where a run of bytes starts.
struct Span {
  BufferId buffer = 0;
  Bytes offset = 0;

  auto operator<=>(const Span&) const = default;
};

/// Who carries a transfer out, and how. Only transfers with equal carriers share a command or a queue.
struct Carrier {
  Device by;
  std::size_t group = 0;  // the issuing rank, so that ranks on one device keep their own queues
  EngineKind engine{};
  ExecutorKind executor{};
  std::vector<std::size_t> engine_ids;
  std::optional<std::size_t> peer_engine_id;
  std::optional<std::size_t> workers;
  std::optional<std::size_t> ways;
  std::optional<std::size_t> queues;
  SyncKind sync{};

  auto operator<=>(const Carrier&) const = default;
};

/// The choices that the planner makes for a machine, as the description left them.
struct Request {
  Doer by;
  EngineKind engine{};
  SyncKind sync{};
};

/// Every destination gets the sum of the sources. An exchange has one of each, and they trade contents.
struct Transfer {
  std::string name;
  bool exchange = false;
  std::vector<Span> from;
  std::vector<Span> to;
  Bytes bytes = 0;
  std::vector<TransferId> after;  // sorted
  Request request;
  Carrier carrier;
  SourceLocation where;
};

/// Under LL128 a copy is a `send` on one queue and a `receive` of the same spans on another.
enum class Op : std::uint8_t { wait, copy, swap, barrier, timestamp, signal, send, receive };

constexpr auto keywords(Op /*tag*/) {
  using enum Op;
  return std::array{Keyword{wait, "wait"},       Keyword{copy, "copy"},           Keyword{swap, "swap"},
                    Keyword{barrier, "barrier"}, Keyword{timestamp, "timestamp"}, Keyword{signal, "signal"},
                    Keyword{send, "send"},       Keyword{receive, "receive"}};
}

/// Copies and swaps of one queue may overlap until a barrier; a signal follows all that came before it.
struct Command {
  Op op = Op::barrier;
  std::vector<Span> from;
  std::vector<Span> to;
  Bytes bytes = 0;
  SignalId signal = 0;  // waited for or written; for a copy with no destination, where its checksum goes
  std::vector<TransferId> transfers;

  static Command on_signal(Op op, SignalId signal) {
    Command command;
    command.op = op;
    command.signal = signal;
    return command;
  }

  [[nodiscard]] bool moves_data() const {
    return op == Op::copy || op == Op::swap || op == Op::send || op == Op::receive;
  }
};

/// The other end of a queue whose engine crosses nodes. It may be on the queue's own node.
struct FarEnd {
  std::optional<std::size_t> node;
  std::size_t nic = 0;
  bool is_source = false;  // so the queue reads

  auto operator<=>(const FarEnd&) const = default;
};

struct Queue {
  Device device;
  EngineKind engine{};
  std::optional<std::size_t> engine_id;
  std::optional<std::size_t> workers;
  SyncKind sync{};
  std::vector<Command> commands;
  bool one_by_one = false;                        // each copy is a call, or a doorbell, of its own
  std::vector<std::size_t> channel_engines = {};  // with issuer gpu: the engine of each of its rings
  SignalId completion = 0;
  std::optional<FarEnd> far = std::nullopt;
};

enum class SignalRole : std::uint8_t { gate, dependency, completion, checksum, timestamp };

constexpr auto keywords(SignalRole /*tag*/) {
  using enum SignalRole;
  return std::array{Keyword{gate, "gate"}, Keyword{dependency, "dependency"}, Keyword{completion, "completion"},
                    Keyword{checksum, "checksum"}, Keyword{timestamp, "timestamp"}};
}

/// A 64-bit word of host memory. Gates, dependencies and completions hold the number of the latest run that reached
/// them, so they never need re-arming.
struct Signal {
  SignalRole role{};
  std::size_t writers = 1;  // queues that must reach it before it is written
};

/// Commands [first, last) of a queue, handed to its engine in one go.
struct Submission {
  QueueId queue = 0;
  std::size_t first = 0;
  std::size_t last = 0;
};

/// A signal of this node that queues of others wait for.
struct Export {
  SignalId signal = 0;
  SignalId shared = 0;  // its number in the whole plan
  std::set<std::size_t> nodes;
};

/// What ties one node's part of a plan to the other parts.
struct Share {
  std::size_t node = 0;
  std::size_t most_transfers = 0;      // that have an end on any one node
  std::vector<QueueId> queue_numbers;  // in the whole plan
  std::vector<Queue> served;           // other nodes' queues whose far end is here; their signals mean nothing
  std::vector<Export> exports;
  std::map<SignalId, SignalId> imports;  // by their number in the whole plan
};

/// The buffers, signals and queues of one case.
struct Plan {
  std::vector<Buffer> buffers;
  std::vector<Transfer> transfers;  // each comes after those that it waits for
  std::vector<Signal> signals;
  std::vector<Queue> queues;
  std::vector<Submission> submissions;  // a signal's writer comes before those that wait for it

  Probe probe = Probe::none;
  Knobs knobs;
  std::optional<Share> share;  // if this is only one node's part

  [[nodiscard]] const Place& place_of(const Span& span) const { return buffers[span.buffer].place; }
  [[nodiscard]] bool is_here(Device device) const { return !share || device.node == share->node; }
};

/// As the whole plan numbers it.
inline QueueId queue_number(const Plan& plan, QueueId id) { return plan.share ? plan.share->queue_numbers[id] : id; }
/// The devices that have a queue.
std::set<Device> working_devices(const Plan& plan);
/// The queues of an engine whose far end is on this node, in the same order for each of their owners as on that owner.
std::vector<const Queue*> served_queues(const Plan& plan, EngineKind engine);
/// Payload delivered, counted once at each destination. A transfer with no destination counts what it reads.
Bytes moved_bytes(const Transfer& transfer);
Bytes moved_bytes(const Plan& plan);

/// The places of some spans: "gpu0", "gpu1+gpu2", or "none".
std::string describe_places(const Plan& plan, const std::vector<Span>& spans);
/// "buffer" or "buffer+offset", as a description spells it.
std::string span_text(const Plan& plan, const Span& span);
/// "copy 1KiB in0 -> out1+2KiB"
std::string describe_command(const Plan& plan, const Command& command);
/// "transfer 'out' (gpu0 -> host0)"
std::string describe_transfer(const Plan& plan, TransferId id);
/// "queue 3 (sdma engine 4 of gpu0: gpu0 -> gpu1)"
std::string describe_queue(const Plan& plan, QueueId id);

}  // namespace xferlab
