#pragma once

#include <optional>
#include <string>
#include <vector>

#include "interop/nvbandwidth/setup.hpp"
#include "model/results.hpp"

namespace xferlab::interop::dropin::nvb {

struct Matrix {
  std::string key;
  std::string title;
  bool is_latency = false;
  std::vector<std::vector<std::optional<double>>> rows;
  std::optional<double> variation = {};  // of the samples, in the cell where it is greatest

  [[nodiscard]] std::vector<double> values() const;
};

/// What became of one testcase that was asked for.
struct Entry {
  enum class State : std::uint8_t { passed, waived, failed, unknown };

  std::string name;
  State state{};
  std::string reason = {};
  std::vector<Matrix> matrices = {};
};

/// One cell without a figure fails the testcase, since parsers pass over a cell that is missing.
Entry entry_of(const Testcase& testcase, const Setup& setup, const Results& results, bool mean);

}  // namespace xferlab::interop::dropin::nvb
