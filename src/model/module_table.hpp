#pragma once

#include <array>
#include <cstdint>

namespace xferlab {

/// The SDMA engine that the Linux driver recommends on an 8-GPU MI300X board, by the module ids of the source (row) and
/// the destination (column). It is not symmetric.
inline constexpr std::array<std::array<std::uint8_t, 8>, 8> kEngineByModule{{
    {0, 14, 12, 2, 4, 8, 10, 6},
    {14, 0, 2, 10, 8, 4, 6, 12},
    {10, 2, 0, 12, 14, 6, 4, 8},
    {2, 12, 10, 0, 6, 14, 8, 4},
    {4, 8, 14, 6, 0, 10, 12, 2},
    {8, 4, 6, 14, 12, 0, 2, 10},
    {10, 6, 4, 8, 12, 2, 0, 14},
    {6, 12, 8, 4, 2, 10, 14, 0},
}};

}  // namespace xferlab
