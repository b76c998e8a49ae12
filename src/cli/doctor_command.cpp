#include "cli/commands.hpp"
#include "cli/output.hpp"
#include "cli/preparation.hpp"
#include "reporter/doctor_report.hpp"

namespace xferlab {

ExitCode doctor_command(const Options& options) {
  const Outputs outputs(options, kPageFormats);
  const auto machine = open_named_machine(options);
  const Topology& topology = machine->topology();
  Checkup checkup = examine(*machine);
  if (topology.simulated || topology.plan_only) {
    checkup.unchecked.emplace_back("the state of the hardware and the system: this is not a real machine");
  } else if (!topology.nodes.empty()) {
    checkup.unchecked.emplace_back("the state of the nodes: run doctor on each, without a launcher");
  }
  warn_of_machine(topology);
  const MachineRecord record = record_machine(topology);
  const ExitCode written =
      try_writing([&] { outputs.write([&](Format format) { return format_checkup(checkup, record, format); }); });
  return graver(outcome_of(checkup).code, written);
}

}  // namespace xferlab
