#include "model/description.hpp"

#include <fmt/format.h>

namespace xferlab {

std::string to_string(const ChunkRange& range) {
  return fmt::format("{}.{}{}{}", range.buffer, range.first, range.last ? fmt::format("..{}", *range.last) : "",
                     range.offset != 0 ? "+" + format_size(range.offset) : "");
}

}  // namespace xferlab
