#pragma once

#include "model/engine_spec.hpp"

namespace xferlab {

/// The two ends of a copy on an engine that crosses nodes.
struct Crossing {
  /// Throws unless the working device is on the node of one end, and the other end has the engine too.
  Crossing(const Dispatch& whole, TransferId transfer, const Span& to, const Topology& topology);

  /// `lack` follows "engine E".
  [[noreturn]] void refuse(const std::string& lack) const;

  const Dispatch* dispatch;
  TransferId id;
  bool reads = false;
  Place own;
  Place far;
};

/// Whether any end of the transfer passes the test, which is also given its first end.
template <class Test>
bool any_end(const Schedule& schedule, const Transfer& transfer, const Test& test) {
  const Place& first = schedule.place_of((transfer.from.empty() ? transfer.to : transfer.from).front());
  const auto passes = [&](const Span& span) { return test(schedule.place_of(span), first); };
  return std::ranges::any_of(transfer.from, passes) || std::ranges::any_of(transfer.to, passes);
}

bool spans_nodes(const Schedule& schedule, const Transfer& transfer);

}  // namespace xferlab
