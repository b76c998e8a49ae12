#include "reporter/json.hpp"

#include "reporter/formats.hpp"
#include "reporter/rows.hpp"

namespace xferlab {
namespace {

std::string one_line(const Json& value) { return value.dump(-1, ' ', false, Json::error_handler_t::replace); }

Json case_json(const Row& row, bool simulated) {
  const CaseResult& result = *row.result;
  Json object = fields_json(row_fields(row, simulated));
  add_fields(object, result.info.columns());
  object["baseline"] = result.info.baseline;
  object["swept"] = result.info.swept;
  object["notes"] = result.info.notes;
  if (!result.info.stand_in.empty()) object["stand_in"] = result.info.stand_in;
  const Ceiling& ceiling = result.info.ceiling;
  if (!ceiling.route.empty()) object["route"] = ceiling.route;
  if (!ceiling.route_kind.empty()) object["route_kind"] = ceiling.route_kind;
  if (!ceiling.absence.empty()) object["missing_link"] = ceiling.absence;
  if (!result.judgement.misses.empty()) object["misses"] = result.judgement.misses;
  for (const auto& one : result.transfers) {
    object["transfers"].push_back({{"from", one.from},
                                   {"to", one.to},
                                   {"by", one.by},
                                   {"engine", one.engine},
                                   {"workers", one.workers},
                                   {"bytes", one.bytes},
                                   {"moved_bytes", one.moved_bytes},
                                   {"mean_us", one.mean_us}});
  }
  object["rounds"] = Json::array();
  for (const auto& round : result.rounds)
    object["rounds"].push_back({{"process", round.process}, {"samples_us", round.samples_us}});
  return object;
}

}  // namespace

void add_fields(Json& object, const std::vector<Field>& fields) {
  for (const auto& field : fields) {
    Json& member = object[field.name];
    std::visit(
        [&member]<class Held>(const Held& held) {
          if constexpr (!std::is_same_v<Held, std::monostate>) member = held;
        },
        field.value);
  }
}

Json fields_json(const std::vector<Field>& fields) {
  Json object = Json::object();
  add_fields(object, fields);
  return object;
}

Json machine_json(const MachineRecord& machine) {
  Json object{
      {"name", machine.name}, {"simulated", machine.simulated}, {"gpus", Json::array()}, {"hosts", Json::array()}};
  for (const auto& gpu : machine.gpus) object["gpus"].push_back(fields_json(gpu));
  for (const auto& host : machine.hosts) object["hosts"].push_back(fields_json(host));
  object["environment"] = fields_json(machine.environment);
  if (machine.drift) object["drift"] = *machine.drift;
  for (const auto& one : machine.diagnoses)
    object["diagnoses"].push_back({{"check", one.check},
                                   {"devices", one.devices},
                                   {"finding", one.finding},
                                   {"cost", one.cost},
                                   {"advice", one.advice},
                                   {"fault", one.is_fault}});
  for (const auto& nic : machine.nics) object["nics"].push_back(fields_json(nic));
  for (const auto& node : machine.nodes) object["nodes"].push_back(fields_json(node));
  return object;
}

Json omissions_json(const std::vector<Omission>& omissions) {
  Json list = Json::array();
  for (const auto& omission : omissions) {
    list.push_back({{"test", omission.test}, {"reason", omission.reason}});
    if (omission.lapses) list.back()["lapses"] = true;
  }
  return list;
}

Json findings_json(const std::vector<Finding>& findings) {
  Json list = Json::array();
  for (const auto& [culprit, reason, kind, node] : findings) {
    list.push_back({{"culprit", culprit}, {"reason", reason}, {"kind", name_of(kind)}});
    if (!node.empty()) list.back()["node"] = node;
  }
  return list;
}

Json outcome_json(const Outcome& outcome) {
  return {{"verdict", outcome.word()}, {"exit_code", static_cast<int>(outcome.code)}, {"summary", outcome.summary}};
}

std::string json_text(const Json& document) {
  std::string text = "{";
  for (const auto& member : document.items()) {
    text += (text.size() == 1 ? "\n  " : ",\n  ") + one_line(member.key()) + ": ";
    const Json& value = member.value();
    if (!value.is_array() || value.empty()) {
      text += one_line(value);
      continue;
    }
    for (const auto& item : value) text += (&item == &value.front() ? "[\n    " : ",\n    ") + one_line(item);
    text += "\n  ]";
  }
  return text + "\n}\n";
}

std::string case_line(const CaseResult& result, bool simulated) {
  const auto summary = summarise(result);
  const bool is_own_baseline = summary && result.info.baseline == result.info.id;
  return one_line(case_json({&result, summary, is_own_baseline ? std::optional(1.0) : std::nullopt, {}}, simulated));
}

std::string results_json(const Results& results) {
  Json document{{"format", kFormatVersion}};
  document.update(outcome_json(outcome_of(results)));
  document.update({{"xferlab", results.program_version},
                   {"started", results.started ? Json(format_moment(*results.started)) : Json()},
                   {"machine", machine_json(results.machine)},
                   {"interrupted", results.interrupted},
                   {"strict", results.strict},
                   {"overrides", results.overrides},
                   {"sources", Json::array()},
                   {"skipped", omissions_json(results.skipped)},
                   {"remarks", results.remarks},
                   {"findings", findings_json(results.findings)}});
  for (const auto& one : results.fleet) {
    document["fleet"].push_back(fields_json({{"node", one.node.name},
                                             {"hostname", one.node.hostname},
                                             {"score", or_empty(one.score)},
                                             {"worst", or_empty(one.worst)},
                                             {"worst_case", one.worst_case},
                                             {"outlier", !one.problem.empty()},
                                             {"problem", one.problem}}));
  }
  document["cases"] = Json::array();
  for (const auto& source : results.sources)
    document["sources"].push_back({{"name", source.name}, {"text", source.text}});
  std::string text = json_text(document);
  if (results.cases.empty()) return text;
  // Case by case, and into room that is taken once: a fleet's text alone is hundreds of megabytes.
  text.resize(text.rfind(']'));
  const std::vector<Row> rows = make_rows(results);
  for (const auto& row : rows) {
    const std::string line = one_line(case_json(row, results.machine.simulated));
    if (&row == &rows.front()) text.reserve(text.size() + std::min<Bytes>(2 * line.size() * rows.size(), kGiB));
    text.append(&row == &rows.front() ? "\n    " : ",\n    ").append(line);
  }
  text += "\n  ]\n}\n";
  return text;
}

}  // namespace xferlab
