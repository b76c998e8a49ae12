#include "executor/packets/ring.hpp"

#include <random>

#include "support/testing.hpp"

namespace xferlab::executor::sdma {
namespace {

/// An engine that moves only when told to, and checks the protocol at every step.
struct SteppedPort final : RingPort {
  Words ring = Words(64, 0xDEADBEEF);
  std::uint64_t read = (std::uint64_t{1} << 32U) - 512;  // so that the pointers pass 32 bits
  std::uint64_t write = read;
  std::uint64_t doorbell = read;
  std::vector<Packet> taken;

  std::span<Word> words() override { return ring; }
  std::uint64_t read_pointer() override { return read; }
  std::uint64_t write_pointer() override { return write; }
  void set_write_pointer(std::uint64_t bytes) override {
    REQUIRE(bytes > write);
    REQUIRE(bytes - read < ring.size() * sizeof(Word));
    write = bytes;
  }
  void ring_doorbell(std::uint64_t bytes) override {
    REQUIRE(bytes == write);
    doorbell = bytes;
  }

  /// Decoding throws if a packet straddles the end or is not all published.
  bool step() {
    if (read == doorbell) return false;
    const auto rest = std::span(ring).subspan(read / sizeof(Word) % ring.size());
    const Decoded decoded =
        decode(rest.first(std::min<std::size_t>(rest.size(), (doorbell - read) / sizeof(Word))), Dialect::gfx9);
    if (!std::holds_alternative<Nop>(decoded.packet)) taken.push_back(decoded.packet);
    read += decoded.words * sizeof(Word);
    return true;
  }
};

}  // namespace

TEST_CASE("no packet is lost, torn or repeated through many wraps of a full ring") {
  SteppedPort port;
  Ring ring(port, Dialect::gfx9, [&port](const auto& done) {
    while (!done()) REQUIRE(port.step());
    return true;
  });
  std::minstd_rand random(1);
  std::vector<Packet> sent;
  for (int submission = 0; submission < 500; ++submission) {
    PacketStream packets;
    for (auto left = 1 + random() % (submission % 10 == 0 ? 30 : 4); left > 0; --left) {
      const std::uint64_t tag = 32 * sent.size();
      const std::array<Packet, 3> kinds{Copy{tag, 1, 1}, Fence{tag, 1}, Broadcast{tag, 0, 0, 1}};
      packets.add(sent.emplace_back(kinds.at(random() % 3)), Dialect::gfx9);
    }
    REQUIRE(ring.submit(packets));
  }
  CHECK_FALSE(ring.drained());
  while (port.step()) {
  }
  CHECK(ring.drained());
  const bool same = port.taken == sent;
  CHECK(same);
}

TEST_CASE("a ring that stays full gives up, having published only whole packets, and can be dumped") {
  SteppedPort port;
  Ring ring(port, Dialect::gfx9, [](const auto& done) { return done(); });
  PacketStream packets;
  for (Word value = 0; value < 16; ++value) packets.add(Fence{0x1000, value}, Dialect::gfx9);
  CHECK_FALSE(ring.submit(packets));
  CHECK(port.doorbell - port.read == 15 * 16);
  port.step();
  CHECK_CONTAINS(ring.dump(),
                 "ring of 256 bytes, read pointer 4294966800, write pointer 4294967024, pending: fence address=0x1000 "
                 "value=0x1 | fence");
}

}  // namespace xferlab::executor::sdma
