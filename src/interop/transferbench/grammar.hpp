#pragma once

// One line of a TransferBench configuration (as of 1.70), before its wildcards are expanded.

#include <optional>
#include <string>
#include <vector>

#include "base/node.hpp"
#include "base/units.hpp"

namespace xferlab::interop::transferbench {

/// `7`, `[1,4..6]` or `*`.
struct Selection {
  bool all = false;
  std::vector<std::size_t> values;  // sorted; empty if nothing was written

  [[nodiscard]] bool given() const { return all || !values.empty(); }
};

struct MemoryTerm {
  Selection rank;
  char letter = 0;
  Selection index;
};

struct ExecutorTerm {
  Selection rank;
  char letter = 0;
  Selection index;
  Selection sub_index;
  Selection slot = {};  // of N: which of the equally near NICs, at each end
  Selection sub_slot = {};
};

struct TransferTerm {
  std::vector<MemoryTerm> sources;
  ExecutorTerm executor;
  std::vector<MemoryTerm> destinations;
  std::size_t sub_executors = 0;  // 0 asks for a search
  Bytes bytes = 0;                // 0: the size comes from outside the line
  SourceLocation where;
};

struct Line {
  std::vector<TransferTerm> transfers;
  std::string surplus;  // what follows the last announced transfer
};

/// Refuses 64MB and 1.5G, which TransferBench reads as 64 bytes and 1G, and nobody means so.
Bytes read_transfer_bytes(const Node& node);

/// Whether the line begins with an integer, as a test does.
bool is_test_line(std::string_view text);

/// `start` is the location of the line's first character.
Line parse_line(std::string_view text, const SourceLocation& start);

}  // namespace xferlab::interop::transferbench
