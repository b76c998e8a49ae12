#pragma once

// What a CPU worker does to bytes [begin, end) of a command's buffers.

#include <cstdint>
#include <span>

#include "model/units.hpp"

namespace xferlab {

using Pointers = std::span<std::byte* const>;

/// Gives each destination the sum of the sources, or the fill if there are none. Sources are read from memory once.
void copy_range(Pointers from, Pointers to, Bytes begin, Bytes end);
void swap_range(std::byte* a, std::byte* b, Bytes begin, Bytes end);
std::uint32_t read_range(Pointers from, Bytes begin, Bytes end);

}  // namespace xferlab
