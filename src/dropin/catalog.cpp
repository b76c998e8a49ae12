#include <array>

#include "dropin/dropin.hpp"
#include "dropin/transferbench/transferbench.hpp"

namespace xferlab::dropin {

std::span<const DropIn> all_drop_ins() {
  static constexpr std::array kAll{
      DropIn{"transferbench", tb::answer, 1, tb::error_text, "transferbenchcuda"},
  };
  return kAll;
}

}  // namespace xferlab::dropin
