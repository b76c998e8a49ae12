#pragma once

#include <string>
#include <vector>

#include "executor/packets/packets.hpp"
#include "parser/documents/source.hpp"

namespace xferlab::executor::sdma {

struct DumpedPacket {
  std::size_t first_word = 0;
  Packet packet;
};

struct Dump {
  std::vector<DumpedPacket> packets;  // with each run of no-ops as one
  std::optional<InputError> error;    // what ended the decoding early
};

/// Decodes hexadecimal words separated by spaces or commas; '#' starts a comment. Throws if a word is not one.
Dump decode_dump(const parser::Source& source, Dialect dialect);

}  // namespace xferlab::executor::sdma
