#include "executor/engines/sdma/probes.hpp"

#include <fmt/format.h>

#include <algorithm>
#include "base/error.hpp"

namespace xferlab::executor {

std::string probe_question(Probe probe) {
  switch (probe) {
    case Probe::nop:
      return "sends a single and a burst no-op before the copy";
    case Probe::trap:
      return "sends a trap after the copy";
    case Probe::write:
      return "signals with a write packet behind a fence";
    case Probe::fused:
      return "asks whether the fused copy-and-signal packet is accepted (assumed: only on gfx1250)";
    case Probe::wide_signals:
      return "asks whether the 64-bit fence and poll are accepted (assumed: only on gfx1250)";
    case Probe::any_swap:
      return "asks whether this swap is accepted (assumed: not on gfx90a, and only whole multiples of the alignment)";
    case Probe::two_way_broadcast:
      return "asks whether the two-destination broadcast packet is accepted (assumed: not on gfx1250)";
    case Probe::poll_greater:
      return "asks whether a poll can compare with 'greater' (assumed: only equality works)";
    case Probe::poll_mask:
      return "asks whether a poll honours a partial mask (assumed: only the full mask works)";
    case Probe::poll_retries:
      return "asks what follows a poll's last retry: ok means that it goes on waiting, an error that it falls through";
    case Probe::read_pointer:
      return "asks whether the signal has landed once the read pointer reaches the write pointer (assumed: no)";
    case Probe::destroy_parked:
      return "asks whether a queue parked on a poll can be destroyed (assumed: open its gate first)";
    case Probe::none:
      break;
  }
  return {};
}

void allow_probe(Capabilities& capabilities, Probe probe) {
  if (probe == Probe::any_swap) capabilities.swap_alignment = 1;
  if (probe == Probe::two_way_broadcast) {
    capabilities.fan_out = 2;
    capabilities.fan_out_alignment = 32;
  }
}

void require_probe_applies(const Program& program, const Topology& topology) {
  using enum Probe;
  const Probe probe = sdma_options(program).probe;
  if (probe == none) return;
  const auto require = [probe](bool holds, const char* need) {
    if (!holds) throw Unsupported(fmt::format("probe {} needs {}", name_of(probe), need));
  };
  require(program.queues.size() == 1, "exactly one queue, on engine sdma");
  if (topology.simulated && probe != nop && probe != trap && probe != write) {
    throw Unsupported("only hardware can answer this; a simulation would repeat the assumption");
  }
  require(sdma_options(program).may_hang || probe == nop || probe == trap || probe == write || probe == read_pointer,
          "--set may_hang=true, since it could hang the engine until the driver resets the GPU");
  const auto& commands = program.queues.front().commands;
  const bool gated = commands.front().op == Op::wait;
  const Command& move = *std::ranges::find_if(commands, &Command::moves_data);
  require(gated || (probe != poll_greater && probe != poll_mask && probe != poll_retries && probe != wide_signals),
          "prelaunch");
  require(!gated || (probe != read_pointer && probe != destroy_parked), "a run without prelaunch");
  require(probe != two_way_broadcast || move.to.size() == 2, "a broadcast to two destinations");
  require(probe != any_swap ||
              (move.op == Op::swap && move.from.front().offset % 64 == 0 && move.to.front().offset % 64 == 0),
          "a swap at aligned offsets");
  require((probe != fused && probe != trap) || (move.op == Op::copy && move.from.size() == 1 && move.to.size() == 1),
          "a plain copy");
}

}  // namespace xferlab::executor
