#include "reporter/json.hpp"

#include "reporter/formats.hpp"
#include "reporter/rows.hpp"

namespace xferlab {
namespace {

std::string one_line(const Json& value) { return value.dump(-1, ' ', false, Json::error_handler_t::replace); }

Json case_json(const Row& row) {
  const CaseResult& result = *row.result;
  Json object = fields_json(row.fields);
  add_fields(object, result.info.settings);
  object["baseline"] = result.info.baseline;
  object["swept"] = result.info.swept;
  object["notes"] = result.info.notes;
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
  for (const auto& round : result.rounds) object["rounds"].push_back({{"samples_us", round.samples_us}});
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
  for (const auto& nic : machine.nics) object["nics"].push_back(fields_json(nic));
  for (const auto& node : machine.nodes) object["nodes"].push_back(fields_json(node));
  return object;
}

Json omissions_json(const std::vector<Omission>& omissions) {
  Json list = Json::array();
  for (const auto& omission : omissions) list.push_back({{"test", omission.test}, {"reason", omission.reason}});
  return list;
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
  Results alone;
  alone.machine.simulated = simulated;
  alone.cases = {result};
  return one_line(case_json(make_rows(alone).front()));
}

std::string results_json(const Results& results) {
  Json document{{"format", kFormatVersion},
                {"xferlab", results.program_version},
                {"machine", machine_json(results.machine)},
                {"interrupted", results.interrupted},
                {"overrides", results.overrides},
                {"sources", Json::array()},
                {"skipped", omissions_json(results.skipped)},
                {"remarks", results.remarks},
                {"findings", Json::array()}};
  for (const auto& one : results.fleet) {
    document["fleet"].push_back(fields_json({{"node", one.node},
                                             {"hostname", one.hostname},
                                             {"score", or_empty(one.score)},
                                             {"worst", or_empty(one.worst)},
                                             {"worst_case", one.worst_case},
                                             {"outlier", !one.problem.empty()},
                                             {"problem", one.problem}}));
  }
  document["cases"] = Json::array();
  for (const auto& source : results.sources)
    document["sources"].push_back({{"name", source.name}, {"text", source.text}});
  for (const auto& [culprit, reason] : results.findings)
    document["findings"].push_back({{"culprit", culprit}, {"reason", reason}});
  for (const auto& row : make_rows(results)) document["cases"].push_back(case_json(row));
  return json_text(document);
}

}  // namespace xferlab
