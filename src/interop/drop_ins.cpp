#include <algorithm>
#include <array>

#include "base/text.hpp"
#include "interop/dma_latte/dma_latte.hpp"
#include "interop/dropin.hpp"
#include "interop/nvbandwidth/nvbandwidth.hpp"
#include "interop/transferbench/transferbench.hpp"
#include "reporter/description_writer.hpp"

namespace xferlab::interop::dropin {

std::span<const DropIn> all_drop_ins() {
  static constexpr std::array kAll{
      DropIn{"dma-latte", latte::answer, 1, nullptr, "sdma_collective", "[ERROR] "},
      DropIn{"nvbandwidth", nvb::answer},
      DropIn{"transferbench", tb::answer, 1, tb::error_text, "transferbenchcuda"},
  };
  return kAll;
}

const DropIn* find_drop_in(std::string_view name) {
  const auto all = all_drop_ins();
  const auto found = std::ranges::find_if(
      all, [word = lower_case(name)](const DropIn& one) { return one.name == word || one.other_name == word; });
  return found == all.end() ? nullptr : &*found;
}

std::vector<std::string> drop_in_names() {
  std::vector<std::string> names;
  for (const DropIn& one : all_drop_ins()) names.emplace_back(one.name);
  return names;
}

void record_source(Description& description, std::string name) {
  description.sources = {{std::move(name), reporter::description_yaml(description)}};
}

}  // namespace xferlab::interop::dropin
