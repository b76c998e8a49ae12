#pragma once

#include <array>

#include "base/keywords.hpp"
#include "model/element.hpp"

namespace xferlab {

constexpr auto keywords(ElementType /*tag*/) {
  using enum ElementType;
  return std::array{Keyword{f32, "f32"},     Keyword{f16, "f16"},      Keyword{bf16, "bf16"}, Keyword{f32, "float"},
                    Keyword{f32, "float32"}, Keyword{f32, "fp32"},     Keyword{f16, "half"},  Keyword{f16, "float16"},
                    Keyword{f16, "fp16"},    Keyword{bf16, "bfloat16"}};
}

}  // namespace xferlab
