#pragma once

#include <array>
#include <cstdint>

#include "base/keywords.hpp"

namespace xferlab::executor {

/// The engines whose copies can be called directly, with no program: by copy_on_host, copy_by_runtime, copy_by_kernel
/// and a Pipeline.
enum class DirectEngine : std::uint8_t { cpu, dma, kernel, staged };
constexpr auto keywords(DirectEngine /*tag*/) {
  using enum DirectEngine;
  return std::array{Keyword{cpu, "cpu"}, Keyword{dma, "dma"}, Keyword{kernel, "kernel"}, Keyword{staged, "staged"}};
}

}  // namespace xferlab::executor
