#pragma once

#include <functional>

#include "model/schedule.hpp"

namespace xferlab::planner {

/// Puts each transfer after those that it waits for, moving as few as it can. A cycle is an InputError.
void sort_transfers(Schedule& schedule);
/// `order` lists every transfer once.
void reorder_transfers(Schedule& schedule, const std::vector<TransferId>& order);

/// Whether the later transfer does again just what the earlier did, as a turn of `times` does. A check of one of them
/// then speaks for both.
using RepeatTest = std::function<bool(TransferId earlier, TransferId later)>;

/// A transfer whose bytes another overwrites before any reads them.
struct Overwritten {
  TransferId id = 0;
  bool by_repeat = false;
};

/// Throws an InputError if two unordered transfers touch the same bytes and one writes them, or if a transfer
/// overlaps itself. Gives an overwritten transfer, and one that no repeat overwrites if there is such. Needs
/// sorted transfers.
std::optional<Overwritten> check_accesses(const Schedule& schedule, const RepeatTest& repeats = {});

}  // namespace xferlab::planner
