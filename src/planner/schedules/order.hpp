#pragma once

#include "model/schedule.hpp"

namespace xferlab::planner {

/// Puts each transfer after those that it waits for, moving as few as it can. A cycle is an InputError.
void sort_transfers(Schedule& schedule);
/// `order` lists every transfer once.
void reorder_transfers(Schedule& schedule, const std::vector<TransferId>& order);

/// Throws an InputError if two unordered transfers touch the same bytes and one writes them, or if a transfer
/// overlaps itself. Gives a transfer whose bytes another overwrites before any reads them, if there is one. Needs
/// sorted transfers.
std::optional<TransferId> check_accesses(const Schedule& schedule);

}  // namespace xferlab::planner
