#pragma once

#include <functional>
#include <string>

#include "executor/packets/packets.hpp"

namespace xferlab::executor::sdma {

/// One hardware queue, as a driver maps it. The pointers are counts of bytes that never wrap.
class RingPort {
 public:
  virtual ~RingPort() = default;

  /// A power of two long.
  virtual std::span<Word> words() = 0;
  /// Says only that space is free again, not that data have landed.
  virtual std::uint64_t read_pointer() = 0;
  virtual std::uint64_t write_pointer() = 0;
  /// Each of these is ordered after every store before it.
  virtual void set_write_pointer(std::uint64_t bytes) = 0;
  virtual void ring_doorbell(std::uint64_t bytes) = 0;
};

/// Encoded packets, with where each ends.
struct PacketStream {
  Words words;
  std::vector<std::size_t> ends;

  void clear() {
    words.clear();
    ends.clear();
  }
  void add(const Packet& packet, Dialect dialect) {
    encode(packet, dialect, words);
    ends.push_back(words.size());
  }
};

/// The producer's side of the ring protocol.
class Ring {
 public:
  /// Waits until its argument holds; false if the time ran out.
  using Wait = std::function<bool(const std::function<bool()>&)>;

  Ring(RingPort& port, Dialect dialect, Wait wait);

  /// Writes the packets and rings the doorbell. False if the ring stayed full; only whole packets were published then.
  [[nodiscard]] bool submit(const PacketStream& packets);
  [[nodiscard]] Bytes pending_bytes() const { return published_ - port_->read_pointer(); }
  [[nodiscard]] bool drained() const { return pending_bytes() == 0; }

  /// The packets that the engine has not taken yet, at most `most`, without padding.
  [[nodiscard]] std::vector<Packet> pending(std::size_t most) const;
  /// The pointers, and the first pending packets.
  [[nodiscard]] std::string dump() const;

 private:
  bool place(std::span<const Word> words);
  bool reserve(std::size_t words);
  void publish();
  [[nodiscard]] std::size_t index_of(std::uint64_t pointer) const { return pointer / sizeof(Word) % words_.size(); }

  RingPort* port_;
  Dialect dialect_;
  Wait wait_;
  std::span<Word> words_;
  std::uint64_t written_;
  std::uint64_t published_;
  std::uint64_t known_read_;
};

}  // namespace xferlab::executor::sdma
