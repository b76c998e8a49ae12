#include <array>

#include "dropin/dropin.hpp"
#include "dropin/nvbandwidth/nvbandwidth.hpp"
#include "dropin/transferbench/transferbench.hpp"

namespace xferlab::dropin {

std::span<const DropIn> all_drop_ins() {
  static constexpr std::array kAll{
      DropIn{"nvbandwidth", nvb::answer},
      DropIn{"transferbench", tb::answer, 1, tb::error_text, "transferbenchcuda"},
  };
  return kAll;
}

}  // namespace xferlab::dropin
