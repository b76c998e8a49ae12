#include "planner/census.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "model/limits.hpp"
#include "parser/keys.hpp"
#include "planner/blocks.hpp"
#include "planner/patterns.hpp"
#include "planner/workload.hpp"

namespace xferlab {
namespace {

// Counts are doubles, which cannot overflow.

double pieces(const Settings& settings) {
  return static_cast<double>(std::max<std::size_t>(1, blocks_of(settings).count));
}

double listed_transfers(const Case& point, const Topology& topology) {
  double total = 0;
  for (const auto& spec : point.transfer_specs()) {
    const double copies = combination_count(spec.each, point.bindings, topology);
    // Its own blocks may depend on its own names; those are counted as they are built.
    const bool own_blocks = find_assignment(spec.settings, "blocks") != nullptr;
    if (!own_blocks) total += copies * pieces(point.settings);
    if (own_blocks) total += spec.each.names.empty() ? pieces(transfer_settings(point, spec, point.bindings)) : copies;
  }
  return total;
}

}  // namespace

void Census::add(const Case& point) {
  const SourceLocation& where = point.test->where;
  if (++cases_ > limits::kCases)
    throw InputError(where, fmt::format("the description is over the limit of {} cases", limits::kCases));
  const double transfers = point.settings.pattern == Pattern::none
                               ? listed_transfers(point, *topology_)
                               : static_cast<double>(pattern_transfers(point)) * pieces(point.settings);
  if (transfers > limits::kTransfers) {
    throw InputError(where, fmt::format("the case has {:.0f} transfers, which is over the limit of {}", transfers,
                                        limits::kTransfers));
  }
  transfers_ += transfers / static_cast<double>(topology_->members().size());
  if (transfers_ > limits::kAllTransfers) {
    throw InputError(where,
                     fmt::format("the cases together are over the limit of {} transfers for each node; sweep over less",
                                 limits::kAllTransfers));
  }
}

}  // namespace xferlab
