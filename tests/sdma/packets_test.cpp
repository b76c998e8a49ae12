#include <fstream>
#include <nlohmann/json.hpp>
#include <utility>

#include "sdma/packets.hpp"
#include "support/testing.hpp"

namespace xferlab::sdma {
namespace {

using nlohmann::json;

std::uint64_t number(const json& value) {
  return value.is_string() ? std::stoull(value.get<std::string>(), nullptr, 16) : value.get<std::uint64_t>();
}

Packet packet_from(const std::string& kind, const json& inputs) {
  const auto in = [&inputs](const char* key) { return number(inputs.at(key)); };
  const auto word = [&in](const char* key) { return static_cast<Word>(in(key)); };
  const auto poll64 = [](const json& poll) {
    return Poll64{number(poll["address"]), number(poll["reference"]), poll["function"].get<Comparison>(),
                  number(poll["mask"])};
  };
  std::vector<std::uint64_t> list;
  for (const auto& item : inputs.value(kind == "write" ? "data" : "dsts", json::array())) list.push_back(number(item));
  if (kind == "nop") return Nop{word("total_dwords")};
  if (kind == "copy") return Copy{in("src"), in("dst"), in("bytes")};
  if (kind == "broadcast") return Broadcast{in("src"), list.at(0), list.at(1), in("bytes")};
  if (kind == "multicast") return Multicast{in("src"), list, in("bytes")};
  if (kind == "swap") return Swap{in("a"), in("b"), in("bytes")};
  if (kind == "fill") return Fill{in("dst"), word("pattern"), in("bytes")};
  if (kind == "write") return Write{in("dst"), Words(list.begin(), list.end())};
  if (kind == "fence") return Fence{in("address"), word("value")};
  if (kind == "fence64") return Fence64{in("address"), in("value")};
  if (kind == "atomic_add64") return Atomic{in("address"), in("addend")};
  if (kind == "poll")
    return Poll{in("address"), word("reference"), inputs["function"].get<Comparison>(),
                word("mask"),  word("interval"),  word("retry_count")};
  if (kind == "poll64") return poll64(inputs);
  if (kind == "timestamp") return Timestamp{in("address")};
  if (kind == "trap") return Trap{word("context")};
  if (kind == "hdp_flush") return HdpFlush{};
  REQUIRE(kind == "copy_wait_signal");
  Copy copy{in("src"), in("dst"), in("bytes")};
  if (!inputs["wait"].is_null()) copy.fusion.wait = poll64(inputs["wait"]);
  const json& signal = inputs["signal"];
  if (!signal.is_null())
    copy.fusion.signal = Atomic{number(signal["address"]), number(signal["data"]), signal["operation"].get<Word>()};
  return copy;
}

Words encoded(const Packet& packet, Dialect dialect = Dialect::gfx9) {
  Words words;
  encode(packet, dialect, words);
  return words;
}

}  // namespace

TEST_CASE("every golden vector encodes and decodes exactly") {
  std::ifstream file(testing::source_folder() + "/../shared/data/sdma-packets.json");
  SKIP_UNLESS(file, "the golden vectors are not beside the checkout");
  const json vectors = json::parse(file).at("vectors");
  REQUIRE(vectors.size() >= 29);
  for (const auto& vector : vectors) {
    CAPTURE(vector["name"].dump());
    const Dialect dialect = keyword_value<Dialect>(vector["dialect"].get<std::string>()).value_or(Dialect{});
    const json& inputs = vector["inputs"];
    std::vector<Packet> packets{packet_from(vector["packet"], inputs)};
    if (inputs.contains("max_packet_bytes"))
      split(std::exchange(packets, {}).front(), inputs["max_packet_bytes"], packets);
    Words expected;
    for (const auto& word : vector["dwords"]) expected.push_back(static_cast<Word>(number(word)));
    Words words;
    for (const auto& packet : packets) {
      const std::size_t start = words.size();
      encode(packet, dialect, words);
      const Decoded decoded = decode(std::span(expected).subspan(start), dialect);
      CHECK(to_string(decoded.packet) == to_string(packet));
      CHECK(decoded.words == words.size() - start);
    }
    CHECK(words == expected);
  }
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

}  // namespace xferlab::sdma
