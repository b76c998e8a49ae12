#pragma once

// Which framework an array belongs to, and so which stream is the current one.

#include <pybind11/pybind11.h>

#include <optional>

#include "api/python/dlpack.hpp"
#include "xferlab/copy.hpp"

namespace xferlab::python {

namespace py = pybind11;

/// Where a call mixes them, the latest of these gives the stream.
enum class Framework : std::uint8_t { other, cupy, torch };

struct Producer {
  Framework framework = Framework::other;
  const dlpack::Exchange* exchange = nullptr;
};

const Producer& producer_of(py::handle array);

/// The stream of one call: the one that was given, or else the current one of its arrays' framework.
class StreamChoice {
 public:
  explicit StreamChoice(py::handle given);

  void meet(const Producer& producer);
  [[nodiscard]] const Producer& leader() const { return leader_; }
  [[nodiscard]] void* on(unsigned gpu) const;
  /// Asks for the stream of an array's GPU now, while the interpreter is locked anyway.
  void foresee(const api::Array& array);
  /// Whether the caller, and not the framework, answers for an array being ready on that stream.
  [[nodiscard]] bool is_ordered_for(Framework framework) const;
  /// They refer to this object, and may be used without the interpreter's lock.
  [[nodiscard]] api::CopyOptions options(py::handle max_blocks) const;

 private:
  std::optional<void*> given_;
  Producer leader_;
  std::optional<std::pair<unsigned, void*>> foreseen_;
};

}  // namespace xferlab::python
