#include "executor/packets/ring.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace xferlab::executor::sdma {

Ring::Ring(RingPort& port, Dialect dialect, Wait wait)
    : port_(&port),
      dialect_(dialect),
      wait_(std::move(wait)),
      words_(port.words()),
      written_(port.write_pointer()),
      published_(written_),
      known_read_(port.read_pointer()) {}

bool Ring::submit(const PacketStream& packets) {
  const std::span<const Word> all = packets.words;
  // Kept in one piece where it can be, since padding between back-to-back copies may drain the engine.
  if (all.size() <= words_.size() / 2) {
    if (!place(all)) return false;
  } else {
    std::size_t begin = 0;
    for (const std::size_t end : packets.ends) {
      if (!place(all.subspan(begin, end - begin))) return false;
      begin = end;
    }
  }
  publish();
  return true;
}

/// Nothing may straddle the end of the ring; zero words are no-ops that fill the gap.
bool Ring::place(std::span<const Word> words) {
  if (words.size() >= words_.size()) throw std::invalid_argument("an SDMA packet is larger than its ring");
  if (const auto tail = words_.subspan(index_of(written_)); words.size() > tail.size()) {
    if (!reserve(tail.size())) return false;
    std::ranges::fill(tail, 0);
    written_ += tail.size_bytes();
  }
  if (!reserve(words.size())) return false;
  std::ranges::copy(words, words_.subspan(index_of(written_)).begin());
  written_ += words.size_bytes();
  return true;
}

/// Strictly less than a whole ring may be outstanding, or full would look like empty.
bool Ring::reserve(std::size_t words) {
  const auto fits = [&] { return written_ + words * sizeof(Word) - known_read_ < words_.size_bytes(); };
  if (fits()) return true;
  known_read_ = port_->read_pointer();
  if (fits()) return true;
  publish();  // the engine can free only what it has been shown
  return wait_([&] {
    known_read_ = port_->read_pointer();
    return fits();
  });
}

void Ring::publish() {
  if (published_ == written_) return;
  published_ = written_;
  port_->set_write_pointer(published_);
  port_->ring_doorbell(published_);
}

std::vector<Packet> Ring::pending(std::size_t most) const {
  std::vector<Packet> packets;
  for (std::uint64_t at = port_->read_pointer(); at < published_ && packets.size() < most;) {
    try {
      Decoded decoded = decode(words_.subspan(index_of(at)), dialect_);
      at += decoded.words * sizeof(Word);
      if (!std::holds_alternative<Nop>(decoded.packet)) packets.push_back(std::move(decoded.packet));
    } catch (const DecodeError&) {
      // Hardware may stop with its read pointer inside a packet.
      packets.emplace_back(Foreign{"undecodable", {words_[index_of(at)]}});
      at += sizeof(Word);
    }
  }
  return packets;
}

std::string Ring::dump() const {
  constexpr std::size_t kShown = 4;
  std::string text = fmt::format("ring of {} bytes, read pointer {}, write pointer {}", words_.size_bytes(),
                                 port_->read_pointer(), published_);
  const auto packets = pending(kShown + 1);
  for (std::size_t i = 0; i < packets.size(); ++i)
    text += (i == 0 ? ", pending: " : " | ") + (i < kShown ? to_string(packets[i]) : "...");
  return text;
}

}  // namespace xferlab::executor::sdma
