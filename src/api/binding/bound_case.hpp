#pragma once

// The one case that is to be bound, planned for the part of this machine that the caller uses.

#include "api/jobs/job.hpp"
#include "executor/engines/gpu/runtime.hpp"

namespace xferlab::binding {

/// By the names of their buffers.
using ArrayStarts = std::map<std::string, executor::Address>;

struct BoundCase {
  /// Starts only these GPUs. Throws InputError or RunError if there is not exactly one case that can be bound.
  BoundCase(const jobs::JobRequest& request, const std::optional<std::string>& case_id,
            const std::set<std::size_t>& gpus, const ArrayStarts& starts);

  [[nodiscard]] Capabilities capabilities(Device device, EngineKind engine) const;
  /// The program, with no more than so many blocks in each GPU's kernel. Throws InputError if that is too few.
  [[nodiscard]] Program within(std::optional<std::size_t> max_blocks) const;

  executor::GpuRuntime* runtime = nullptr;  // the machine's, if it has GPUs
  std::shared_ptr<machine::Machine> machine;
  std::string id;
  Settings settings;
  bool caller_set_dtype = false;
  Program program;
};

}  // namespace xferlab::binding
