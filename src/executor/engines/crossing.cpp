#include "executor/engines/crossing.hpp"

#include <fmt/format.h>

namespace xferlab::executor {

Crossing::Crossing(const Dispatch& whole, TransferId transfer, const Span& to, const Topology& topology)
    : dispatch(&whole), id(transfer), own(whole.place_of(whole.transfers()[id].from.front())), far(whole.place_of(to)) {
  const Carrier& carrier = whole.carrier(id);
  reads = whole.carrier_choice(id).asked_by == WorkingEnd(Side::destination) || carrier.by.node != own.device.node ||
          (carrier.by == far.device && carrier.by != own.device);
  if (reads) std::swap(own, far);
  if (own.device.node != carrier.by.node)
    refuse(fmt::format("of {} is on the node of neither end", to_string(carrier.by)));
  if (!topology.engines_of(far.device).contains(carrier.engine)) {
    throw RunError(fmt::format("engine {} is not available for {}: {}", name_of(carrier.engine), to_string(far.device),
                               topology.node_of(far.device).why_missing(carrier.engine)));
  }
}

void Crossing::refuse(const std::string& lack) const {
  throw Unsupported(fmt::format("engine {} {}, for {}", name_of(dispatch->carrier(id).engine), lack,
                                describe_transfer(*dispatch, id)));
}

}  // namespace xferlab::executor
