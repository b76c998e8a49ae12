#pragma once

// What `tune` has found out about plain copies, for the library to choose their ways by.

#include <map>

#include "base/units.hpp"
#include "model/place.hpp"

namespace xferlab {

/// The runtime has one call for rows, and makes a list copy by copy. `host_rows` have gaps in the host's memory, across
/// a link.
enum class RunLayout : std::uint8_t { whole, rows, host_rows, list };
constexpr auto keywords(RunLayout /*tag*/) {
  using enum RunLayout;
  return std::array{Keyword{whole, "whole"}, Keyword{rows, "rows"}, Keyword{host_rows, "host_rows"},
                    Keyword{list, "list"}};
}

struct TunedCopy {
  Place from;
  Place to;
  RunLayout layout{};
  Bytes run_bytes = 0;
  std::uint64_t runs = 0;
  std::map<std::string, double> times_us = {};  // by engine, with the submission
};

struct TunedCopies {
  bool simulated = false;
  std::string gpus;  // the PCI ids of their kinds
  std::string processor;
  std::vector<TunedCopy> copies;
};

}  // namespace xferlab
