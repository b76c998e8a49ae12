#pragma once

// TransferBench's environment variables, and what becomes of each.

#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "base/node.hpp"
#include "parser/documents/source.hpp"

namespace xferlab::interop::transferbench {

enum class Treatment : std::uint8_t {
  everywhere,  // it applies wherever a configuration is read
  drop_in,     // it applies in `as transferbench`
  preset,      // it applies to the presets that read it, and TransferBench too passes over it elsewhere
  runtime,     // the GPU's runtime reads it, in either program
  harmless,    // the figures are right without it
  refused,     // it would change what is measured, and xferlab cannot do as it asks
};

/// What a run must have for a variable to matter.
enum class Concern : std::uint8_t { any, kernel, bulk_copy, nic, hidden_host };

struct Variable {
  std::string_view name;
  Treatment treatment{};
  std::string_view text;  // what it does, or why it does nothing
  Concern concern = Concern::any;
  std::optional<std::size_t> usual = {};  // the value that asks for nothing special
  bool shared = false;  // another program or command reads it too, so it may not be meant for this one

  /// Whether it is set, and to other than its usual value.
  [[nodiscard]] bool is_asked_for() const;
};

/// Those that TransferBench 1.70 reads, and those of earlier releases that scripts still set. In the order of their
/// treatments.
std::span<const Variable> all_variables();

/// NUM_ITERATIONS, if it is no count of runs: a negative one is seconds, and 0 is endless.
std::optional<Node> timed_iterations();

}  // namespace xferlab::interop::transferbench
