#pragma once

#include "executor/cluster/team.hpp"
#include "machine/machine.hpp"

namespace xferlab::machine {

/// Starts MPI if a launcher has started this process as one of several, and else gives null. Throws RunError if it
/// has, and MPI cannot join them: each would otherwise run the whole job, and write the same files.
std::unique_ptr<executor::Messenger> join_launch();

/// The cluster of every node's `own` machine. Its memory, clock and engines are this node's.
std::unique_ptr<Machine> join_machines(std::unique_ptr<Machine> own, executor::Team& team);

}  // namespace xferlab::machine
