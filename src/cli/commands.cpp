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

namespace xferlab {

ExitCode plan_command(const Options& options) {
  const Outputs outputs(options, kPageFormats);
  const auto machine = open_named_machine(options);
  const Topology& topology = machine->topology();
  if (options.node >= topology.members().size())
    throw InputError(
        fmt::format("--node: this job has {}, numbered from 0", counted(topology.members().size(), "node")));
  std::map<std::string, PlanSummary> abridged;
  const Job job = prepare_job(options, machine, [&](PlannedCase& planned) {
    // A program can take more than a person can, and one machine's plan always.
    const std::size_t most_for_people = topology.nodes.empty() ? 2000 : 250;
    constexpr std::size_t kMostOfACluster = 100'000;
    const std::size_t most_for_programs = topology.nodes.empty() ? kUnlimited : kMostOfACluster;
    const std::size_t most = outputs.has(Format::json) ? most_for_programs : most_for_people;
    if (options.node && !topology.nodes.empty()) keep_share(planned, *options.node);
    if (options.verbose || options.packets || options.node || planned.dispatch().transfers().size() <= most) return;
    abridged.emplace(planned.info.id, PlanSummary(planned));
    if (auto* refusal = std::get_if<Refusal>(&planned.outcome)) {
      refusal->dispatch = {};
    } else {
      planned.outcome = Runnable{};
    }
  });
  const PlanReport report{job.planned, topology, record_machine(topology), options.packets, std::move(abridged)};
  outputs.write([&](Format format) { return format_plan(report, format); });
  return conclude(infos_of(job.planned.cases));
}

ExitCode convert_command(const Options& options) {
  const Outputs outputs(options, std::array{Format::yaml, Format::json});
  const Job job = prepare_job(options, nullptr, [](PlannedCase& /*kept whole*/) {});
  warn_of_omissions(job.planned.skipped);
  warn_of_omissions(conversion_losses(job.planned));
  print_findings(job.planned.unjudged);
  bool any = false;
  for (const auto& planned : job.planned.cases) {
    if (planned.dispatch().transfers().empty()) warn_of_failure(planned.info);
    any = any || (!planned.dispatch().transfers().empty() && planned.settings.pattern != Pattern::latency);
  }
  if (!any) throw RunError("no case has transfers on this machine");
  outputs.write([&](Format format) {
    return format == Format::json ? converted_json(job.planned) : converted_yaml(job.planned);
  });
  return ExitCode::fine;
}

ExitCode topology_command(const Options& options) {
  const Outputs outputs(options, kPageFormats);
  const auto machine = open_named_machine(options);
  const Topology& topology = machine->topology();
  const MachineRecord record = record_machine(topology);
  warn_of_machine(topology);
  outputs.write([&](Format format) {
    return format == Format::json ? topology_json(topology, record)
                                  : draw_page(topology_page(topology, record), format);
  });
  return ExitCode::fine;
}

ExitCode presets_command(const Options& options) {
  if (!options.what.empty()) {
    const auto preset = find_preset(options.what);
    if (!preset)
      throw InputError(
          fmt::format("there is no preset '{}'{}", options.what, suggestion(options.what, preset_names())));
    print_output(std::string(preset->text));
    return ExitCode::fine;
  }
  // No headings, so that each line starts with a name.
  const Grid grid = preset_grid();
  for (std::size_t i = 0; i < grid[0].cells.size(); ++i)
    print_output(fmt::format("{:<17}{:<15}{}\n", grid[0].cells[i], grid[1].cells[i], grid[2].cells[i]));
  return ExitCode::fine;
}

ExitCode decode_command(const Options& options) {
  const auto dialect = keyword_value<Dialect>(options.dialect);
  if (!dialect) {
    throw InputError(fmt::format("--dialect: unknown dialect '{}'{}", options.dialect,
                                 suggestion(options.dialect, all_words<Dialect>())));
  }
  const sdma::Dump dump = sdma::decode_dump(read_source(options.what == "-" ? "/dev/stdin" : options.what), *dialect);
  std::string text;
  for (const auto& [word, packet] : dump.packets) text += fmt::format("{:>6}  {}\n", word, to_string(packet));
  print_output(text);
  if (dump.error) throw InputError(*dump.error);
  return ExitCode::fine;
}

ExitCode schema_command(const Options& /*options*/) {
  print_output(description_schema());
  return ExitCode::fine;
}

ExitCode keys_command(const Options& /*options*/) {
  print_output(keys_text());
  return ExitCode::fine;
}

}  // namespace xferlab
