#pragma once

#include <optional>

#include "base/keywords.hpp"
#include "base/units.hpp"

namespace xferlab::executor {

/// The way between a disk and GPU memory that a test asks for.
enum class GpuIo : std::uint8_t { automatic, direct, library, staged };

constexpr auto keywords(GpuIo /*tag*/) {
  using enum GpuIo;
  return std::array{Keyword{automatic, "auto"}, Keyword{direct, "direct"}, Keyword{library, "library"},
                    Keyword{staged, "staged"}};
}

struct FileOptions {
  std::optional<Bytes> request_size;
  bool flush = false;
  GpuIo gpu_io{};
};

inline constexpr std::size_t kUsualFileWorkers = 16;

}  // namespace xferlab::executor
