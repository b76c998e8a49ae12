#pragma once

#include <map>
#include <span>

#include "model/program.hpp"

namespace xferlab::executor {

/// Pairs of queues that do the same in opposite directions over one GPU's host link, from the earlier queue to the
/// later. They wait for the same signals and write the same ones, so nothing can tell if one ran ahead.
std::map<QueueId, QueueId> opposite_queues(const Program& program, std::span<const QueueId> queues);

/// If each of the pair only repeats one copy, with barriers between: how often. Otherwise 1, since those barriers might
/// order other moves too.
std::size_t repeats_of(const Program& program, const std::pair<const QueueId, QueueId>& pair);

}  // namespace xferlab::executor
