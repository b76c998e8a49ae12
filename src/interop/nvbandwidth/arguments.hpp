#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace xferlab::interop::dropin::nvb {

enum class Style : std::uint8_t { text, json, perf };

/// nvbandwidth's command line.
struct Arguments {
  enum class Action : std::uint8_t { run, help, list, version };

  Action action{};
  std::string help;
  std::string error;  // what is wrong with it, if anything
  std::vector<std::string> testcases;
  std::vector<std::string> prefixes;
  std::optional<std::uint64_t> buffer_mib;
  std::uint64_t samples = 3;
  std::uint64_t loops = 16;
  std::vector<std::string> pair;
  Style style{};
  bool perf_sums = false;
  bool verbose = false;
  bool mean = false;
  bool any_affinity = false;
  bool by_handles = false;            // bulk copies are to reach a peer through a fabric handle
  std::vector<std::string> warnings;  // of flags that have no effect here
};

Arguments read_arguments(std::vector<std::string> words);

}  // namespace xferlab::interop::dropin::nvb
