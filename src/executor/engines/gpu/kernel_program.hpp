#pragma once

#include "executor/engines/engine.hpp"
#include "executor/engines/gpu/kernel_shape.hpp"
#include "executor/engines/gpu/runs.hpp"

namespace xferlab::executor {

struct KernelProgram {
  std::vector<KernelCommand> commands;
  std::size_t stride = 0;
  Runs last_runs{};  // of the last command that has any
};

/// The GPU memory that a program uses besides the program's buffers.
struct KernelMemory {
  /// Puts these bytes on the program's GPU.
  std::function<Address(std::span<const std::byte>)> place;
  /// Where an LL128 send leaves its lines for its receive.
  std::function<Address(const Command&)> lines_of;
};

/// The program for the kernel that does nothing else, if it is one plain copy whose body is whole vectors.
std::optional<SoleCopy> as_sole_copy(const KernelProgram& program, const KernelShape& shape);

/// The same for one strided copy without a gate. Its kernel is the one that the library launches.
std::optional<RunsLaunch> as_sole_rows(const KernelProgram& program, const KernelShape& shape);

/// The same for the kernels whose queues are each one move, if all the moves are of one kind.
std::optional<LoneMoves> as_lone_moves(const KernelProgram& program, const KernelShape& shape);

/// `context.queues` are those of one GPU, in step with `shape.lanes`.
KernelProgram compile_program(const SessionContext& context, const KernelShape& shape, const KernelMemory& memory);

/// The unrolling and the hints that its moves really have. Only plain copies of whole vectors follow the shape.
std::set<std::string> accesses_of(const KernelProgram& program, bool streams_untuned);

}  // namespace xferlab::executor
