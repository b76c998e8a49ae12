#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>

namespace xferlab::interop::dropin::nvb {

/// Who copies with whom. Each cell of a matrix belongs to one GPU, its subject.
enum class Shape : std::uint8_t {
  host,
  all_hosts,  // while every other GPU does the same
  pair,
  all_to_one,  // the subject's peers do the work
  one_to_all,
  local_copy,
  local_read,
  local_write,
  host_latency,
  peer_latency
};

/// What moves the bytes, in nvbandwidth's words.
enum class Initiator : std::uint8_t { ce, sm, tma };

struct Testcase {
  std::string name;
  Shape shape{};
  Initiator initiator{};
  bool inward = false;  // the timed bytes go to the subject
  bool two_way = false;
  std::string meaning = {};
  std::string lack = {};  // why it is waived on every machine

  [[nodiscard]] bool is_latency() const { return shape == Shape::host_latency || shape == Shape::peer_latency; }
  /// Whether its matrix has a row for each GPU, and not just one.
  [[nodiscard]] bool is_square() const { return shape == Shape::pair || shape == Shape::peer_latency; }
  [[nodiscard]] bool needs_peers() const {
    return is_square() || shape == Shape::all_to_one || shape == Shape::one_to_all;
  }
  /// Whether one kernel moves half of the buffer each way, so that a direction has half of the rate.
  [[nodiscard]] bool splits_buffer() const { return two_way && initiator == Initiator::sm && shape != Shape::pair; }
  [[nodiscard]] std::string engine() const;
  /// The line above a matrix. `part` is "Read1" or the like, for a testcase that has several.
  [[nodiscard]] std::string title(const std::string& part = {}) const;
};

/// Those of one node, by index.
std::span<const Testcase> all_testcases();
/// By name or index. Those that span nodes are known by name.
std::optional<Testcase> find_testcase(const std::string& word);

}  // namespace xferlab::interop::dropin::nvb
