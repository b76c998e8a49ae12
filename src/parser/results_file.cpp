#include "parser/results_file.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "model/columns.hpp"
#include "parser/documents/document.hpp"
#include "parser/documents/file_kinds.hpp"
#include "parser/documents/values.hpp"
#include "parser/saved_values.hpp"

namespace xferlab::parser {
namespace {

RunNote read_run_note(const Node& node) {
  const std::string sentence = read_string(node);
  const std::size_t colon = sentence.find(": ##");
  const std::size_t start = RunNote::kBeforeTest.size();
  if (colon == std::string::npos || !sentence.starts_with(RunNote::kBeforeTest)) return sentence;
  const auto test = to_unsigned(sentence.substr(start, colon - start));
  return test ? RunNote(RunNote::Echo{*test, sentence.substr(colon + 2)}) : RunNote(sentence);
}

Standing read_standing(const Node& node) {
  MapReader map(node, "a node of the fleet");
  return {{saved_text(map, "node"), saved_text(map, "hostname")},
          saved_number(map, "score"),
          saved_number(map, "worst"),
          saved_text(map, "worst_case"),
          saved_text(map, "problem"),
          saved_text(map, "kind")};
}

MachineRecord read_machine(const Node& node) {
  MapReader map(node, "'machine'");
  MachineRecord machine;
  machine.name = saved_text(map, "name");
  machine.simulated = saved_flag(map, "simulated");
  machine.gpus = saved_list(map, "gpus", read_fields);
  machine.hosts = saved_list(map, "hosts", read_fields);
  machine.nics = saved_list(map, "nics", read_fields);
  machine.nodes = saved_list(map, "nodes", read_fields);
  if (const Node* environment = saved_value(map, "environment")) machine.environment = read_fields(*environment);
  machine.drift = saved_number(map, "drift");
  machine.diagnoses = saved_list(map, "diagnoses", [](const Node& item) {
    MapReader one(item, "a diagnosis");
    return Diagnosis{saved_text(one, "check"),   saved_list(one, "devices", read_string),
                     saved_text(one, "finding"), saved_text(one, "cost"),
                     saved_text(one, "advice"),  saved_flag(one, "fault")};
  });
  // The first release saved no drift. Of its simulated machines, those with no noise at all have none.
  const auto is_noisy = [](const std::vector<Field>& facts) { return field_value(facts, "noise") != Value(); };
  if (machine.simulated && !machine.drift && !is_noisy(machine.environment) &&
      std::ranges::none_of(machine.nodes, is_noisy))
    machine.drift = 0;
  return machine;
}

Results read_header(MapReader& map) {
  Results results;
  results.program_version = saved_text(map, "xferlab");
  results.machine = read_machine(map.need("machine"));
  results.interrupted = saved_flag(map, "interrupted");
  results.strict = saved_flag(map, "strict");
  if (const Node* started = saved_value(map, "started")) {
    results.started = to_moment(read_string(*started));
    if (!results.started) throw InputError(started->where, "expected a time such as 2026-03-01T12:00:00Z");
  }
  results.overrides = saved_list(map, "overrides", read_string);
  results.sources = saved_list(map, "sources", [](const Node& node) {
    MapReader entry(node, "a source");
    return SourceText{saved_text(entry, "name"), saved_text(entry, "text")};
  });
  results.remarks = saved_list(map, "remarks", read_run_note);
  results.findings = saved_list(map, "findings", [](const Node& node) {
    MapReader entry(node, "a finding");
    return Finding{saved_text(entry, "culprit"), saved_text(entry, "reason"),
                   saved_keyword<FindingKind>(entry, "kind").value_or(FindingKind::measured),
                   saved_text(entry, "node")};
  });
  results.fleet = saved_list(map, "fleet", read_standing);
  results.skipped = saved_list(map, "skipped", [](const Node& node) {
    MapReader entry(node, "a skipped test");
    return Omission{saved_text(entry, "test"), saved_text(entry, "reason"), saved_flag(entry, "lapses")};
  });
  if (saved_value(map, "not_judged") != nullptr) {
    results.not_judged = saved_list(map, "not_judged", [](const Node& node) {
      MapReader entry(node, "a part that was not judged");
      return UnjudgedPart{saved_text(entry, "part"), saved_text(entry, "reason")};
    });
  }
  return results;
}

}  // namespace

Json header_json(const Results& results) {
  Json document{{"xferlab", results.program_version},
                {"started", results.started ? Json(format_moment(*results.started)) : Json()},
                {"machine", machine_json(results.machine)},
                {"interrupted", results.interrupted},
                {"strict", results.strict},
                {"overrides", results.overrides},
                {"sources", Json::array()},
                {"skipped", omissions_json(results.skipped)},
                {"remarks", std::vector<std::string>(results.remarks.begin(), results.remarks.end())},
                {"findings", findings_json(results.findings)}};
  if (results.not_judged) {
    Json& parts = document["not_judged"] = Json::array();
    for (const auto& [part, reason] : *results.not_judged) parts.push_back({{"part", part}, {"reason", reason}});
  }
  for (const auto& one : results.fleet) {
    document["fleet"].push_back(fields_json({{"node", one.node.name},
                                             {"hostname", one.node.hostname},
                                             {"score", or_empty(one.score)},
                                             {"worst", or_empty(one.worst)},
                                             {"worst_case", one.worst_case},
                                             {"outlier", !one.problem.empty()},
                                             {"problem", one.problem},
                                             {"kind", one.kind}}));
  }
  document["cases"] = Json::array();
  for (const auto& source : results.sources)
    document["sources"].push_back({{"name", source.name}, {"text", source.text}});
  return document;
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

Results ResultsReader::read_file(const std::string& path) { return read(read_source(path)); }

Results ResultsReader::read(const Source& source) {
  return read_expecting({FileRole::results}, source->name, source->text, [&] {
    SourceLocation where;
    if (auto results = try_read(source, &where)) return std::move(*results);
    throw InputError(where, "these are not saved results; save some with 'xferlab run ... --output FILE.json'");
  });
}

std::optional<Results> ResultsReader::try_read(const Source& source, SourceLocation* other) {
  std::vector<CaseResult> cases;
  std::map<std::string, int> first_lines;
  bool simulated = false;
  std::optional<InputError> failure;  // a wrong version or a broken file explains more than a case that it spoils
  const auto take = [&](const Node& node) {
    try {
      if (failure) return;
      const std::string& id = cases.emplace_back(read_case(node)).info.id;
      if (const auto [earlier, fresh] = first_lines.try_emplace(id, node.where.line); !fresh)
        throw InputError(node.where,
                         fmt::format("the case_id '{}' is repeated, first given on line {}", id, earlier->second));
      const auto own = std::ranges::find(node.keys, "simulated", &Node::text) - node.keys.begin();
      simulated |= own < std::ssize(node.keys) && node.items[static_cast<std::size_t>(own)].text == "true";
    } catch (const InputError& error) {
      failure = error;
    }
  };
  const Node root = parse_document(source, {"cases", take});
  if (other != nullptr) *other = root.where;
  if (std::ranges::find(root.keys, "format", &Node::text) == root.keys.end()) return std::nullopt;

  MapReader map(root, "a results file");
  read_version(map.need("format"));
  map.need("cases");
  Results results = read_header(map);
  saved_list(map, "cases", [&take](const Node& node) { return take(node), true; });  // those of a file in YAML
  if (failure) throw InputError(*failure);
  results.cases = std::move(cases);
  results.machine.simulated |= simulated;
  return results;
}

}  // namespace xferlab::parser
