#pragma once

// The one case of a description, on a program's own buffers. Link xferlab::xferlab.

#include <map>
#include <set>

#include "xferlab/copy.hpp"
#include "xferlab/xferlab.hpp"

#pragma GCC visibility push(default)

namespace xferlab::api {

/// For each buffer's name, a contiguous array of the same bytes and place. For nothing, the plan has memory of its own.
using Buffers = std::map<std::string, std::optional<Array>>;

struct BindOptions {
  /// Chooses among several cases.
  std::optional<std::string> case_id = {};
  /// The most blocks of each GPU's kernel, for launches that do not say.
  std::optional<unsigned> max_blocks = {};
  /// GPUs that the case needs, and that no array is on.
  std::set<unsigned> gpus = {};
};

/// Copies of it share one plan, whose launches run one after another. The last to be destroyed waits for them.
class BoundPlan {
 public:
  /// Throws Error if the description and the arrays do not fit each other. It moves no byte of theirs.
  BoundPlan(const Description& description, const Buffers& buffers, const BindOptions& options = {});

  /// Runs the case once, in the order of the stream. One stream is that of the first GPU that an array is on.
  /// Any thread may call it, but not while the stream is being captured.
  Receipt launch(const CopyOptions& options = {}) const;  // NOLINT(modernize-use-nodiscard)

  /// Whether a launch returns only when it has ended, because the host must drive it.
  [[nodiscard]] bool blocks() const;
  [[nodiscard]] std::string case_id() const;

 private:
  struct State;
  std::shared_ptr<State> state_;
};

inline BoundPlan bind(const Description& description, const Buffers& buffers, const BindOptions& options = {}) {
  return {description, buffers, options};
}

}  // namespace xferlab::api

#pragma GCC visibility pop
