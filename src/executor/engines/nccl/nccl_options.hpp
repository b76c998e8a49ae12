#pragma once

#include "base/keywords.hpp"

namespace xferlab::executor::nccl {

/// How many thread blocks the library may use. With `zero` it moves what it can by copy engines.
enum class CtaPolicy : std::uint8_t { usual, zero };

constexpr auto keywords(CtaPolicy /*tag*/) {
  using enum CtaPolicy;
  return std::array{Keyword{usual, "default"}, Keyword{zero, "zero"}};
}

struct Options {
  bool register_buffers = true;
  CtaPolicy cta_policy{};
};

}  // namespace xferlab::executor::nccl
