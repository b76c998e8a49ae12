#include <fmt/format.h>
#include <fmt/ranges.h>

#include "planner/planned_case.hpp"
#include "reporter/plan_report.hpp"
#include "reporter/rows.hpp"

#include <utility>

namespace xferlab::reporter {
namespace {

Grid buffer_grid(const Program& program) {
  Grid grid = headed_grid({"buffer", "place", ">size"});
  for (const auto& buffer : program.buffers())
    add_row(grid, {buffer.name, to_string(buffer.place), format_size(buffer.bytes)});
  return grid;
}

Grid queue_grid(const Program& program, const Topology& topology) {
  Grid grid = headed_grid({">queue", "device", "engine", "command"});
  for (QueueId id = 0; id < program.queues.size(); ++id) {
    const Queue& queue = program.queues[id];
    std::string engine = name_of(queue.engine);
    if (queue.engine_id) engine += fmt::format(" {}", *queue.engine_id);
    engine += queue.engine->details(program, queue, topology, nullptr).text;
    if (queue.workers) engine += fmt::format(" ({})", counted(*queue.workers, "worker"));
    for (const auto& command : queue.commands) {
      if (&command == &queue.commands.front()) {
        add_row(grid, {std::to_string(queue_number(program, id)), to_string(queue.device), engine,
                       describe_command(program, command)});
      } else {
        add_row(grid, {"", "", "", describe_command(program, command)});
      }
    }
  }
  return grid;
}

Grid packet_grid(const PlanReport& report, const Program& program) {
  Grid grid = headed_grid({">queue", "packet", "words"});
  const AddressMap addresses = placeholder_addresses(program);
  for (QueueId id = 0; report.packets && id < program.queues.size(); ++id) {
    const Queue& queue = program.queues[id];
    std::string number = std::to_string(queue_number(program, id));
    for (const auto& [text, words] : queue.engine->details(program, queue, report.topology, &addresses).packets)
      add_row(grid, {std::exchange(number, ""), text, fmt::format("{:08x}", fmt::join(words, " "))});
  }
  return grid;
}

Section case_section(const PlanReport& report, const planner::PlannedCase& planned) {
  const CaseInfo& info = planned.info;
  const Program& program = planned.program();
  Section section;
  section.title = info.id;
  if (const auto summary = report.abridged.find(info.id);
      summary != report.abridged.end() && info.status == Status::ok) {
    section.subtitle = fmt::format("{} on {}, {}", info.executor, info.engine, summary->second.counts());
    section.grids = summary->second.grids();
    section.notes.push_back(std::string("Note: this is a summary; --verbose lists every command") +
                            (report.topology.nodes.empty() ? "" : ", and --node N keeps one node's"));
  } else if (info.status == Status::ok) {
    section.subtitle = fmt::format("{} on {}, {}", info.executor, info.engine, PlanSummary(planned).counts());
    section.grids = {buffer_grid(program), queue_grid(program, report.topology)};
    if (Grid packets = packet_grid(report, program); !packets.front().cells.empty()) {
      section.grids.push_back(std::move(packets));
      section.notes.emplace_back("Note: addresses are placeholders, and values are those of the first run");
    } else if (report.packets) {
      section.notes.push_back(
          fmt::format("Note: only engine {} has packets", name_of(first_engine_on(RunsOn::copy_engines))));
    }
  } else {
    section.subtitle = name_of(info.status) + ": " + info.reason;
  }
  for (const auto& note : info.notes) section.notes.push_back("Note: " + note.text);
  return section;
}

}  // namespace

Page plan_page(const PlanReport& report) {
  Page page = machine_page(report.machine);
  for (const auto& planned : report.run.cases) page.sections.push_back(case_section(report, planned));
  for (const auto& omission : report.run.skipped) page.footer.push_back(omission.text());
  return page;
}

std::string format_plan(const PlanReport& report, Format format) {
  return format == Format::json ? plan_json(report) : draw_page(plan_page(report), format);
}

}  // namespace xferlab::reporter
