#pragma once

#include <map>

#include "executor/engines/gpu_memory.hpp"

namespace xferlab::executor {

/// An optional interface of an Engine that is at its best on memory of its own.
class BufferSource {
 public:
  virtual ~BufferSource() = default;
  /// Those of this node's buffers that it provides, each with room for its guards. Throws RunError.
  virtual std::map<BufferId, Allocation> allocate_buffers(const Program& program) = 0;
};

}  // namespace xferlab::executor
