#pragma once

// From a rank's queue to the library's calls.

#include "executor/engines/nccl/arena.hpp"
#include "executor/engines/nccl/library.hpp"
#include "executor/platform.hpp"
#include "model/program.hpp"

namespace xferlab::executor::nccl {

enum class CallKind : std::uint8_t {
  send,
  receive,
  all_gather,
  all_to_all,
  broadcast,
  gather,
  scatter,
  reduce,
  reduce_scatter,
  all_reduce
};

/// Worked out before the clock starts.
struct Call {
  CallKind kind{};
  Address from = 0;
  Address to = 0;
  std::size_t count = 0;
  DataType type = DataType::uint8;
  int peer = 0;  // or the root
};

/// A rank's calls that make one operation.
using Stage = std::vector<Call>;

/// The GPUs of the ranks that take part, in order. A rank's number in the communicator is its position here.
std::vector<Device> members_of(const Program& program);

/// An all-to-all with a matrix of sizes has none.
bool copies_own_chunks(const Program& program);

/// The pattern's own function, if the library has one. Otherwise sends and receives stand for it.
std::optional<CallKind> function_for(const Program& program, const Library& library);

/// `symmetric` is the rank's arena, if it has one of that kind.
std::vector<Stage> stages_of(const Program& program, const Queue& queue, std::optional<CallKind> function,
                             const Workspace& workspace, const Arena* symmetric);

const char* function_name(CallKind kind, const Library& library);
void issue(const Call& call, const Library& library, Comm comm, void* stream);

}  // namespace xferlab::executor::nccl
