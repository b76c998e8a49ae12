#pragma once

#include <vector>

#include "model/plan.hpp"
#include "sdma/ring.hpp"

namespace xferlab::sdma {

/// Where a plan's buffers and signals start.
struct AddressMap {
  std::vector<std::uint64_t> buffers;
  std::vector<std::uint64_t> signals;

  [[nodiscard]] std::uint64_t of(const Span& span) const { return buffers[span.buffer] + span.offset; }
};

/// The addresses that `plan --packets` shows and that simulated machines use. Each buffer is preceded by its guard.
AddressMap placeholder_addresses(const Plan& plan);

/// Turns the commands of one queue into packets.
class Translator {
 public:
  Translator(const Plan& plan, const Queue& queue, const AddressMap& addresses, Dialect dialect);

  /// Replaces `out` with commands [first, last) of run `epoch`.
  void translate(std::size_t first, std::size_t last, Word epoch, PacketStream& out);
  /// Of the packets, which for some probes is not the GPU's own.
  [[nodiscard]] Dialect dialect() const { return dialect_; }
  /// A word that the queue may write and nobody reads.
  [[nodiscard]] std::uint64_t scratch() const;

 private:
  void add_wait(std::uint64_t address, Word epoch);
  void add_signal(std::uint64_t address, Word epoch);
  void add_transfer(const Command& command);

  const Queue* queue_;
  const AddressMap* addresses_;
  Probe probe_;
  Dialect dialect_;
  std::vector<Packet> packets_;
};

}  // namespace xferlab::sdma
