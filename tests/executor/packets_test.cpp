#include "executor/packets/packets.hpp"
#include "support/testing.hpp"

namespace xferlab::executor::sdma {
namespace {

constexpr std::uint64_t kFrom = 0x7F12'3456'0000;
constexpr std::uint64_t kTo = 0x7E98'7654'0000;
constexpr std::uint64_t kOther = 0x7D00'1122'0000;
constexpr std::uint64_t kWord = 0x7FAB'CDEF'1000;
constexpr Word kFusedSubtract64 = 0x70;

Words encoded(const Packet& packet, Dialect dialect = Dialect::gfx9) {
  Words words;
  encode(packet, dialect, words);
  return words;
}

void check_words(Dialect dialect, const Packet& packet, const Words& words) {
  CAPTURE(to_string(packet));
  CHECK(encoded(packet, dialect) == words);
  const Decoded decoded = decode(words, dialect);
  CHECK(to_string(decoded.packet) == to_string(packet));
  CHECK(decoded.words == words.size());
}

}  // namespace

// The words below came from running AMD's own encoders, each named above its test. No GPU has executed them.

// ROCm/rocm-systems at 1b1610fc: SDMAPacket.cpp of kfdtest, run for MI300.
TEST_CASE("packets have the words of kfdtest's builders") {
  check_words(Dialect::gfx9, Nop{1}, {0});
  check_words(Dialect::gfx9, Nop{5}, {0x00040000, 0, 0, 0, 0});
  check_words(Dialect::gfx9, Copy{kFrom, kTo, 4 * kKiB},
              {1, 0x00000FFF, 0, 0x34560000, 0x00007F12, 0x76540000, 0x00007E98});
  check_words(Dialect::gfx9, Copy{kFrom + 0x1, kTo + 0x3, 1},
              {1, 0, 0, 0x34560001, 0x00007F12, 0x76540003, 0x00007E98});
  check_words(Dialect::gfx9, Broadcast{kFrom, kTo, kOther, 64 * kKiB},
              {0x08000001, 0x0000FFFF, 0, 0x34560000, 0x00007F12, 0x76540000, 0x00007E98, 0x11220000, 0x00007D00});
  check_words(Dialect::gfx9, Fill{kFrom, 0xDEADBEEF, 4 * kKiB},
              {0x8000000B, 0x34560000, 0x00007F12, 0xDEADBEEF, 0x00000FFF});
  check_words(Dialect::gfx9, Fill{kFrom + 0x1, 0x5A5A5A5A, 7}, {0x0000000B, 0x34560001, 0x00007F12, 0x5A5A5A5A, 6});
  check_words(Dialect::gfx9, Write{kWord + 0x4, {0x11111111, 0x22222222, 0x33333333}},
              {2, 0xCDEF1004, 0x00007FAB, 2, 0x11111111, 0x22222222, 0x33333333});
  check_words(Dialect::gfx9, Fence{kWord + 0x8, 0xCAFE0001}, {5, 0xCDEF1008, 0x00007FAB, 0xCAFE0001});
  check_words(Dialect::gfx9, Poll{kWord + 0x40, 0, Comparison::equal, 0xFFFFFFFF, 4, 0xFFF},
              {0xB0000008, 0xCDEF1040, 0x00007FAB, 0, 0xFFFFFFFF, 0x0FFF0004});
  check_words(Dialect::gfx9, Timestamp{kWord + 0x60}, {0x0000020D, 0xCDEF1060, 0x00007FAB});
  check_words(Dialect::gfx9, Trap{0xABCDEF}, {6, 0x00ABCDEF});
}

TEST_CASE("a copy is cut as kfdtest cuts it, across a 4 GiB boundary") {
  std::vector<Packet> packets;
  split(Copy{0x7F12FFE00000, kTo, 4 * kMiB + 100}, 2 * kMiB, packets);
  REQUIRE(packets.size() == 3);
  check_words(Dialect::gfx9, packets[0], {1, 0x001FFFFF, 0, 0xFFE00000, 0x00007F12, 0x76540000, 0x00007E98});
  check_words(Dialect::gfx9, packets[1], {1, 0x001FFFFF, 0, 0, 0x00007F13, 0x76740000, 0x00007E98});
  check_words(Dialect::gfx9, packets[2], {1, 0x00000063, 0, 0x00200000, 0x00007F13, 0x76940000, 0x00007E98});
}

// ROCm/rocm-systems at 1b1610fc: amd_blit_sdma.cpp.
TEST_CASE("packets have the words of ROCr's builders") {
  check_words(Dialect::gfx9, Copy{kFrom, kTo, 64 * kMiB},
              {1, 0x03FFFFFF, 0, 0x34560000, 0x00007F12, 0x76540000, 0x00007E98});
  check_words(Dialect::gfx9, Atomic{kWord + 0x10, ~std::uint64_t{0}},
              {0x5E00000A, 0xCDEF1010, 0x00007FAB, 0xFFFFFFFF, 0xFFFFFFFF, 0, 0, 0});
  check_words(Dialect::gfx9, HdpFlush{}, {8, 0, 0x80000000, 0, 0, 0});
}

// ROCm/rocm-systems at 1b1610fc: sdma_registers.h, with values that ROCr itself never sets.
TEST_CASE("packets have the words of ROCr's structs") {
  check_words(Dialect::gfx9, Copy{kFrom, kTo, kGiB},
              {1, 0x3FFFFFFF, 0, 0x34560000, 0x00007F12, 0x76540000, 0x00007E98});
  check_words(Dialect::gfx9, Poll{kWord + 0x44, 0x1234, Comparison::greater_or_equal, 0xFFFF, 0xA, 0x100},
              {0xD0000008, 0xCDEF1044, 0x00007FAB, 0x00001234, 0x0000FFFF, 0x0100000A});
}

// ROCm/mori at 624002c8: cco.hpp, compiled for the host.
TEST_CASE("packets have the words of mori's builders") {
  check_words(Dialect::gfx9, Atomic{kWord + 0x18, 1}, {0x5E00000A, 0xCDEF1018, 0x00007FAB, 1, 0, 0, 0, 0});
  check_words(Dialect::gfx1250, Copy{kFrom, kTo, 8 * kKiB},
              {0x10000001, 0x00001FFF, 0x0C0C0000, 0x34560000, 0x00007F12, 0x76540000, 0x00007E98});
  check_words(Dialect::gfx1250, Atomic{kWord + 0x18, 1}, {0x5E30000A, 0xCDEF1018, 0x00007FAB, 1, 0, 0, 0, 0});
}

// The weakest source: the bit fields of sdma_registers.h were retyped, and given amd_blit_sdma.cpp's constants.
TEST_CASE("packets have the words of ROCr's structs of 2026") {
  check_words(Dialect::gfx9, Swap{kTo + 0x40, kFrom + 0x1C0, kMiB},
              {0x00000901, 0x000FFFFF, 0, 0x76540040, 0x00007E98, 0x345601C0, 0x00007F12});
  check_words(Dialect::gfx1250, Fence{kWord + 0x8, 7}, {0x03130005, 0xCDEF1008, 0x00007FAB, 7});
  check_words(Dialect::gfx1250, Fence64{kWord + 0x28, 0x123456789ABCDEF},
              {0x03130205, 0xCDEF1028, 0x00007FAB, 0x89ABCDEF, 0x01234567});
  check_words(Dialect::gfx1250, Poll64{kWord + 0x30, 0x100000002},
              {0x30100508, 0xCDEF1030, 0x00007FAB, 2, 1, 0xFFFFFFFF, 0xFFFFFFFF, 0x30000000});
  check_words(Dialect::gfx1250, Swap{kTo + 0x20, kFrom + 0x60, 4 * kKiB},
              {0x00000901, 0x00000FFF, 0x0C0C0000, 0x76540020, 0x00007E98, 0x34560060, 0x00007F12});
  check_words(Dialect::gfx1250, Multicast{kFrom, {kTo, kOther, kOther + 0x10000}, kKiB},
              {0x00000A01, 0x000003FF, 0x0C0C0002, 0x34560000, 0x00007F12, 0x76540000, 0x00007E98, 0x11220000,
               0x00007D00, 0x11230000, 0x00007D00});
  check_words(Dialect::gfx1250,
              Copy{kFrom, kTo, 4 * kKiB, {Poll64{kWord + 0x40, 0}, Atomic{kWord + 0x48, 1, kFusedSubtract64}}},
              {0xC0000001, 0x000C0003, 0xCDEF1040, 0x00007FAB, 0, 0, 0xFFFFFFFF, 0xFFFFFFFF, 0x00000FFF, 0x0C0C0000,
               0x34560000, 0x00007F12, 0x76540000, 0x00007E98, 0x000C0070, 0xCDEF1048, 0x00007FAB, 1, 0});
  check_words(Dialect::gfx1250, Copy{kFrom, kTo, 256, {std::nullopt, Atomic{kWord + 0x48, 1, kFusedSubtract64}}},
              {0x80000001, 0x000000FF, 0x0C0C0000, 0x34560000, 0x00007F12, 0x76540000, 0x00007E98, 0x000C0070,
               0xCDEF1048, 0x00007FAB, 1, 0});
}

TEST_CASE("packets have the documented words") {
  CHECK(encoded(Copy{0x100000002, 0x300000004, 16}) == Words{1, 15, 0, 2, 1, 4, 3});
  CHECK(encoded(Copy{2, 4, 16}, Dialect::gfx1250) == Words{0x10000001, 15, 0x0C0C0000, 2, 0, 4, 0});
  CHECK(encoded(Swap{64, 128, 64}) == Words{0x901, 63, 0, 64, 0, 128, 0});
  CHECK(encoded(Poll{8, 5}) == Words{0xB0000008, 8, 0, 5, 0xFFFFFFFF, 0x0FFF0004});
  CHECK(encoded(Poll{8, 5}, Dialect::gfx1250).back() == 0x3FFF0004);
  CHECK(encoded(Timestamp{32}, Dialect::gfx1250).front() == 0x0300020D);
  CHECK(encoded(Fill{0, 0, 4}, Dialect::gfx1250).front() == 0xA300000B);
}

TEST_CASE("what hardware would take silently and wrongly is refused") {
  for (const Packet& packet : std::vector<Packet>{Copy{0, 0, 0}, Copy{0, 0, kLargestCopy + 1}, Swap{32, 64, 64},
                                                  Broadcast{0, 0, 16, 4}, Atomic{4, 1}, Timestamp{8}, Fence{2, 0},
                                                  Fence64{8, 0}, Multicast{0, {0}, 4}, Copy{0, 0, 4, {{}, Atomic{}}}}) {
    CAPTURE(to_string(packet));
    CHECK_THROWS_AS(encoded(packet), std::invalid_argument);
  }
}

TEST_CASE("a transfer is cut at the count limit, and an empty one vanishes") {
  std::vector<Packet> packets;
  split(Copy{0, 0, 0}, kLargestCopy, packets);
  split(Broadcast{1, 2, 34, 2 * kGiB + 5}, kLargestCopy, packets);
  REQUIRE(packets.size() == 3);
  CHECK(to_string(packets[2]) == "broadcast src=0x80000001 dst=0x80000002,0x80000022 bytes=5");
}

TEST_CASE("every truncation of a packet is an error") {
  const Words words = encoded(Multicast{1, {2, 3}, 4, {Poll64{8}, Atomic{8}}}, Dialect::gfx1250);
  CHECK(decode(words, Dialect::gfx1250).words == 7 + 9 + 5);
  CHECK_THROWS_AS(decode(words, Dialect::gfx9), DecodeError);
  for (std::size_t count = 0; count < words.size(); ++count)
    CHECK_THROWS_AS(decode(std::span(words).first(count), Dialect::gfx1250), DecodeError);
}

}  // namespace xferlab::executor::sdma
