#include "model/chase.hpp"

#include <bit>
#include <cstring>

namespace xferlab {

std::uint64_t Chase::line_after(std::uint64_t count) const {
  std::uint64_t line = count % lines;
  if (!is_shuffled()) return line;
  // Each step permutes the numbers of so many bits, and keeps 0. Those past the end are permuted again.
  const auto bits = static_cast<unsigned>(std::bit_width(lines - 1));
  const std::uint64_t mask = (std::uint64_t{1} << bits) - 1;
  do {
    for (const std::uint64_t odd : {0x9E3779B97F4A7C15ULL, 0xD6E8FEB86659FD93ULL, 0xBF58476D1CE4E5B9ULL}) {
      line = line * odd & mask;
      line ^= line >> (bits / 2 + 1);
    }
  } while (line >= lines);
  return line;
}

std::uint32_t Chase::checksum() const {
  std::uint64_t sum = loads / lines * (lines * (lines - 1) / 2);
  for (std::uint64_t count = 1; count <= loads % lines; ++count) sum += line_after(count);
  return static_cast<std::uint32_t>(sum);
}

void Chase::lay_out(std::byte* buffer) const {
  std::byte* line = buffer;
  for (std::uint64_t count = 1; count <= lines; ++count) {
    std::byte* next = buffer + line_after(count) * kLineBytes;
    std::memcpy(line, static_cast<const void*>(&next), kLinkBytes);
    line = next;
  }
}

}  // namespace xferlab
