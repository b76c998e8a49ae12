#include <array>

#include "dropin/dropin.hpp"
#include "dropin/transferbench/transferbench.hpp"

namespace xferlab::dropin {

std::span<const DropIn> all_drop_ins() {
  static constexpr std::array kAll{
      DropIn{"transferbench", tb::answer},
  };
  return kAll;
}

}  // namespace xferlab::dropin
