#include <fmt/format.h>
#include <fmt/ranges.h>

#include "reporter/plan_report.hpp"
#include "reporter/rows.hpp"

namespace xferlab {
namespace {

std::string spans_text(const Plan& plan, const std::vector<Span>& spans) {
  std::vector<std::string> texts;
  texts.reserve(spans.size());
  for (const auto& span : spans) texts.push_back(span_text(plan, span));
  return texts.empty() ? "none" : fmt::format("{}", fmt::join(texts, ", "));
}

std::string command_text(const Plan& plan, const Command& command) {
  if (command.op == Op::barrier) return name_of(command.op);
  if (!command.moves_data())
    return fmt::format("{} {} s{}", name_of(command.op), name_of(plan.signals[command.signal].role), command.signal);
  return fmt::format("{} {} {} {} {}", name_of(command.op), format_size(command.bytes), spans_text(plan, command.from),
                     command.op == Op::swap ? "<->" : "->", spans_text(plan, command.to));
}

Grid buffer_grid(const Plan& plan) {
  Grid grid{{"buffer", Align::left, {}}, {"place", Align::left, {}}, {"size", Align::right, {}}};
  for (const auto& buffer : plan.buffers)
    add_row(grid, {buffer.name, to_string(buffer.place), format_size(buffer.bytes)});
  return grid;
}

Grid queue_grid(const Plan& plan) {
  Grid grid{{"queue", Align::right, {}},
            {"device", Align::left, {}},
            {"engine", Align::left, {}},
            {"command", Align::left, {}}};
  for (QueueId id = 0; id < plan.queues.size(); ++id) {
    const Queue& queue = plan.queues[id];
    std::string engine = name_of(queue.engine);
    if (queue.engine_id) engine += fmt::format(" {}", *queue.engine_id);
    if (queue.workers) engine += fmt::format(" ({})", counted(*queue.workers, "worker"));
    for (const auto& command : queue.commands) {
      if (&command == &queue.commands.front()) {
        add_row(grid, {std::to_string(id), to_string(queue.device), engine, command_text(plan, command)});
      } else {
        add_row(grid, {"", "", "", command_text(plan, command)});
      }
    }
  }
  return grid;
}

Section case_section(const PlannedCase& planned) {
  const CaseInfo& info = planned.info;
  const Plan& plan = planned.plan;
  Section section;
  section.title = info.id;
  if (info.status == Status::ok) {
    section.subtitle =
        fmt::format("{} on {}, {}, {}, {}", info.executor, info.engine, counted(plan.transfers.size(), "transfer"),
                    counted(plan.queues.size(), "queue"), counted(plan.signals.size(), "signal"));
    section.grids = {buffer_grid(plan), queue_grid(plan)};
  } else {
    section.subtitle = name_of(info.status) + ": " + info.reason;
  }
  for (const auto& note : info.notes) section.notes.push_back("Note: " + note);
  return section;
}

}  // namespace

std::string span_text(const Plan& plan, const Span& span) {
  const std::string& name = plan.buffers[span.buffer].name;
  return span.offset == 0 ? name : name + "+" + format_size(span.offset);
}

Page plan_page(const PlanReport& report) {
  Page page;
  page.heading = machine_line(report.machine);
  for (const auto& planned : report.run.cases) page.sections.push_back(case_section(planned));
  for (const auto& omission : report.run.skipped) page.footer.push_back(omission.test + ": " + omission.reason);
  return page;
}

}  // namespace xferlab
