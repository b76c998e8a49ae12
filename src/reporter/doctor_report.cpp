#include "reporter/doctor_report.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <algorithm>

#include "base/text.hpp"
#include "reporter/json.hpp"
#include "reporter/page.hpp"
#include "reporter/rows.hpp"

namespace xferlab::reporter {
namespace {

Page checkup_page(const Checkup& checkup, const MachineRecord& machine) {
  Page page = machine_page(machine);
  page.outcome = outcome_of(checkup);
  for (const auto& one : checkup.diagnoses) {
    const std::string devices = one.devices.empty() ? "" : fmt::format(" ({})", fmt::join(one.devices, ", "));
    page.sections.push_back({one.is_fault ? "Fault" : "Note",
                             one.check + devices,
                             {},
                             {one.finding + ".", one.cost + ".", one.advice + "."}});
  }
  if (!checkup.checked.empty()) page.sections.push_back({"Checked", "", {}, checkup.checked});
  if (!checkup.unchecked.empty()) page.sections.push_back({"Not checked", "", {}, checkup.unchecked});
  return page;
}

std::string checkup_json(const Checkup& checkup, const MachineRecord& machine) {
  parser::Json document = outcome_json(outcome_of(checkup));
  document["simulated"] = machine.simulated;
  document["machine"] = parser::machine_json(machine);
  document["diagnoses"] = parser::Json::array();
  for (const auto& one : checkup.diagnoses) {
    document["diagnoses"].push_back({{"check", one.check},
                                     {"fault", one.is_fault},
                                     {"devices", one.devices},
                                     {"finding", one.finding},
                                     {"cost", one.cost},
                                     {"advice", one.advice}});
  }
  document["checked"] = checkup.checked;
  document["unchecked"] = checkup.unchecked;
  return json_text(document);
}

}  // namespace

analysis::Outcome outcome_of(const Checkup& checkup) {
  if (checkup.diagnoses.empty() && checkup.checked.empty())
    return {analysis::ExitCode::fine, true, "nothing could be checked"};
  const auto faults = static_cast<std::size_t>(std::ranges::count_if(checkup.diagnoses, &Diagnosis::is_fault));
  std::string summary =
      fmt::format("{}, {}", counted(faults, "fault"), counted(checkup.diagnoses.size() - faults, "note"));
  if (!checkup.unchecked.empty())
    summary += fmt::format(", {} not checked", counted(checkup.unchecked.size(), "thing"));
  return {faults != 0 ? analysis::ExitCode::regression : analysis::ExitCode::fine, false, summary};
}

std::string format_checkup(const Checkup& checkup, const MachineRecord& machine, Format format) {
  return format == Format::json ? checkup_json(checkup, machine) : draw_page(checkup_page(checkup, machine), format);
}

}  // namespace xferlab::reporter
