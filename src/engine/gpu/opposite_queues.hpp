#pragma once

#include <map>
#include <span>

#include "model/program.hpp"

namespace xferlab {

/// Pairs of queues that do the same in opposite directions over one GPU's host link, from the earlier queue to the
/// later. They wait for the same signals and write the same ones, so nothing can tell if one ran ahead.
std::map<QueueId, QueueId> opposite_queues(const Program& program, std::span<const QueueId> queues);

/// How often the first command, a move, comes in a row with only barriers between.
std::size_t repeats_of(std::span<const Command> commands);

}  // namespace xferlab
