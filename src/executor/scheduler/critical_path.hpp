#pragma once

#include <span>

#include "model/program.hpp"
#include "model/trace.hpp"

namespace xferlab::executor {

struct TraceEvent {
  enum class Kind : std::uint8_t { submit, trigger, signal, commands };

  Kind kind{};
  Micros begin{};
  Micros end{};
  Submission what;  // for a signal, `first` is its number
};

/// Adds the arrows, and the chain of spans that ended last. The trace has a span for each event.
void follow_dependencies(const Program& program, std::span<const TraceEvent> events, Trace& trace);

}  // namespace xferlab::executor
