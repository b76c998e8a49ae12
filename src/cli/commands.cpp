#include "cli/commands.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "cli/output.hpp"
#include "cli/preparation.hpp"
#include "cli/reference.hpp"
#include "executor/packet_dump.hpp"
#include "executor/share.hpp"
#include "parser/description_reader.hpp"
#include "parser/keys.hpp"
#include "parser/presets.hpp"
#include "planner/planner.hpp"
#include "reporter/conversion.hpp"
#include "reporter/plan_report.hpp"
#include "reporter/schema.hpp"
#include "reporter/topology_report.hpp"

namespace xferlab::cli {

analysis::ExitCode plan_command(const Options& options) {
  const Outputs outputs(options, reporter::kPageFormats);
  const auto machine = open_named_machine(options);
  const Topology& topology = machine->topology();
  if (options.node >= topology.members().size())
    throw InputError(
        fmt::format("--node: this job has {}, numbered from 0", counted(topology.members().size(), "node")));
  std::map<std::string, reporter::PlanSummary> abridged;
  const jobs::Job job = prepare_job(options, machine, [&](planner::PlannedCase& planned) {
    // A program can take more than a person can, and one machine's plan always.
    const std::size_t most_for_people = topology.nodes.empty() ? 2000 : 250;
    constexpr std::size_t kMostOfACluster = 100'000;
    const std::size_t most_for_programs = topology.nodes.empty() ? kUnlimited : kMostOfACluster;
    const std::size_t most = outputs.has(reporter::Format::json) ? most_for_programs : most_for_people;
    if (options.node && !topology.nodes.empty()) planner::keep_share(planned, *options.node);
    if (options.verbose || options.packets || options.node || planned.dispatch().transfers().size() <= most) return;
    abridged.emplace(planned.info.id, reporter::PlanSummary(planned));
    if (auto* refusal = std::get_if<planner::Refusal>(&planned.outcome)) {
      refusal->dispatch = {};
    } else {
      planned.outcome = Runnable{};
    }
  });
  const reporter::PlanReport report{job.planned, topology, record_machine(topology), options.packets,
                                    std::move(abridged)};
  outputs.write([&](reporter::Format format) { return reporter::format_plan(report, format); });
  return conclude(analysis::infos_of(job.planned.cases));
}

analysis::ExitCode convert_command(const Options& options) {
  const Outputs outputs(options, reporter::kDescriptionFormats);
  const jobs::Job job = prepare_job(options, nullptr, [](planner::PlannedCase& /*kept whole*/) {});
  warn_of_omissions(job.planned.skipped);
  warn_of_omissions(reporter::conversion_losses(job.planned));
  print_findings(job.planned.unjudged);
  bool any = false;
  for (const auto& planned : job.planned.cases) {
    if (planned.dispatch().transfers().empty()) warn_of_failure(planned.info);
    any = any || reporter::is_convertible(planned);
  }
  if (!any) throw RunError("no case has transfers on this machine");
  outputs.write([&](reporter::Format format) {
    return format == reporter::Format::json ? reporter::converted_json(job.planned)
                                            : reporter::converted_yaml(job.planned);
  });
  return analysis::ExitCode::fine;
}

analysis::ExitCode topology_command(const Options& options) {
  const Outputs outputs(options, reporter::kPageFormats);
  const auto machine = open_named_machine(options);
  const Topology& topology = machine->topology();
  const MachineRecord record = record_machine(topology);
  warn_of_machine(topology);
  outputs.write([&](reporter::Format format) {
    return format == reporter::Format::json ? reporter::topology_json(topology, record)
                                            : reporter::draw_page(reporter::topology_page(topology, record), format);
  });
  return analysis::ExitCode::fine;
}

analysis::ExitCode presets_command(const Options& options) {
  if (!options.what.empty()) {
    const auto preset = parser::find_preset(options.what);
    if (!preset)
      throw InputError(
          fmt::format("there is no preset '{}'{}", options.what, suggestion(options.what, parser::preset_names())));
    print_output(std::string(preset->text));
    return analysis::ExitCode::fine;
  }
  // No headings, so that each line starts with a name.
  const reporter::Grid grid = preset_grid();
  for (std::size_t i = 0; i < grid[0].cells.size(); ++i)
    print_output(fmt::format("{:<17}{:<15}{}\n", grid[0].cells[i], grid[1].cells[i], grid[2].cells[i]));
  return analysis::ExitCode::fine;
}

analysis::ExitCode decode_command(const Options& options) {
  const auto dialect = keyword_value<Dialect>(options.dialect);
  if (!dialect) {
    throw InputError(fmt::format("--dialect: unknown dialect '{}'{}", options.dialect,
                                 suggestion(options.dialect, all_words<Dialect>())));
  }
  const executor::sdma::Dump dump =
      executor::sdma::decode_dump(parser::read_source(options.what == "-" ? "/dev/stdin" : options.what), *dialect);
  std::string text;
  for (const auto& [word, packet] : dump.packets) text += fmt::format("{:>6}  {}\n", word, to_string(packet));
  print_output(text);
  if (dump.error) throw InputError(*dump.error);
  return analysis::ExitCode::fine;
}

analysis::ExitCode schema_command(const Options& /*options*/) {
  print_output(reporter::description_schema());
  return analysis::ExitCode::fine;
}

analysis::ExitCode keys_command(const Options& /*options*/) {
  print_output(reporter::keys_text());
  return analysis::ExitCode::fine;
}

}  // namespace xferlab::cli
