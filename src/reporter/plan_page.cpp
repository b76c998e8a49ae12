#include <fmt/format.h>
#include <fmt/ranges.h>

#include "reporter/plan_report.hpp"
#include "reporter/rows.hpp"

namespace xferlab {
namespace {

Grid buffer_grid(const Plan& plan) {
  Grid grid = headed_grid({"buffer", "place", ">size"});
  for (const auto& buffer : plan.buffers)
    add_row(grid, {buffer.name, to_string(buffer.place), format_size(buffer.bytes)});
  return grid;
}

Grid queue_grid(const Plan& plan) {
  Grid grid = headed_grid({">queue", "device", "engine", "command"});
  for (QueueId id = 0; id < plan.queues.size(); ++id) {
    const Queue& queue = plan.queues[id];
    std::string engine = name_of(queue.engine);
    if (queue.engine_id) engine += fmt::format(" {}", *queue.engine_id);
    if (queue.engine == EngineKind::nic && queue.far)
      engine += fmt::format(" {} {}", queue.far->is_source ? "reading from" : "writing to",
                            nic_name(queue.far->nic, queue.far->node));
    if (queue.workers) engine += fmt::format(" ({})", counted(*queue.workers, "worker"));
    for (const auto& command : queue.commands) {
      if (&command == &queue.commands.front()) {
        add_row(grid, {std::to_string(queue_number(plan, id)), to_string(queue.device), engine,
                       describe_command(plan, command)});
      } else {
        add_row(grid, {"", "", "", describe_command(plan, command)});
      }
    }
  }
  return grid;
}

Grid packet_grid(const PlanReport& report, const Plan& plan) {
  Grid grid = headed_grid({">queue", "packet", "words"});
  const sdma::AddressMap addresses = sdma::placeholder_addresses(plan);
  for (QueueId id = 0; id < plan.queues.size(); ++id) {
    const sdma::PacketStream stream = planned_packets(report, plan, addresses, plan.queues[id]);
    std::size_t begin = 0;
    for (const std::size_t end : stream.ends) {
      const auto words = std::span(stream.words).subspan(begin, end - begin);
      // The later dialect decodes every packet of the earlier one.
      add_row(grid,
              {begin == 0 ? std::to_string(queue_number(plan, id)) : "",
               to_string(sdma::decode(words, Dialect::gfx1250).packet), fmt::format("{:08x}", fmt::join(words, " "))});
      begin = end;
    }
  }
  return grid;
}

Section case_section(const PlanReport& report, const PlannedCase& planned) {
  const CaseInfo& info = planned.info;
  const Plan& plan = planned.plan;
  Section section;
  section.title = info.id;
  if (const auto summary = report.abridged.find(info.id);
      summary != report.abridged.end() && info.status == Status::ok) {
    section.subtitle = fmt::format("{} on {}, {}", info.executor, info.engine, summary->second.counts());
    section.grids = summary->second.grids();
    section.notes.push_back(std::string("Note: this is a summary; --verbose lists every command") +
                            (report.topology.nodes.empty() ? "" : ", and --node N keeps one node's"));
  } else if (info.status == Status::ok) {
    section.subtitle = fmt::format("{} on {}, {}", info.executor, info.engine, PlanSummary(plan).counts());
    section.grids = {buffer_grid(plan), queue_grid(plan)};
    if (Grid packets = packet_grid(report, plan); !packets.front().cells.empty()) {
      section.grids.push_back(std::move(packets));
      section.notes.emplace_back("Note: addresses are placeholders, and values are those of the first run");
    } else if (report.packets) {
      section.notes.emplace_back("Note: only engine sdma has packets");
    }
  } else {
    section.subtitle = name_of(info.status) + ": " + info.reason;
  }
  for (const auto& note : info.notes) section.notes.push_back("Note: " + note);
  return section;
}

}  // namespace

sdma::PacketStream planned_packets(const PlanReport& report, const Plan& plan, const sdma::AddressMap& addresses,
                                   const Queue& queue) {
  sdma::PacketStream stream;
  if (!report.packets || queue.engine != EngineKind::sdma) return stream;
  sdma::Translator(plan, queue, addresses, report.topology.gpu_info(queue.device).sdma.dialect)
      .translate(0, queue.commands.size(), 1, stream);
  return stream;
}

Page plan_page(const PlanReport& report) {
  Page page = machine_page(report.machine);
  for (const auto& planned : report.run.cases) page.sections.push_back(case_section(report, planned));
  for (const auto& omission : report.run.skipped) page.footer.push_back(omission.text());
  return page;
}

std::string format_plan(const PlanReport& report, Format format) {
  return format == Format::json ? plan_json(report) : draw_page(plan_page(report), format);
}

}  // namespace xferlab
