#include "parser/results_reader.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "parser/document.hpp"
#include "parser/keys.hpp"
#include "parser/map_reader.hpp"
#include "parser/values.hpp"

namespace xferlab {
namespace {

// Keys that this version does not know are passed over, since later releases add fields within one format version.

const Node* present(MapReader& map, std::string_view key) {
  const Node* node = map.find(key);
  return node == nullptr || node->is_null() ? nullptr : node;
}

std::string text(MapReader& map, std::string_view key) {
  const Node* node = present(map, key);
  return node != nullptr ? read_text(*node, "text") : "";
}

bool flag(MapReader& map, std::string_view key) {
  const Node* node = present(map, key);
  return node != nullptr && read_bool(*node);
}

template <class Read>
auto list(MapReader& map, std::string_view key, Read read) {
  std::vector<decltype(read(Node{}))> values;
  const Node* node = present(map, key);
  if (node == nullptr) return values;
  if (!node->is_list()) throw InputError(node->where, fmt::format("'{}' must be a list", key));
  for (const auto& item : node->items) values.push_back(read(item));
  return values;
}

std::string read_string(const Node& node) { return read_text(node, "text"); }

std::uint64_t read_whole(const Node& node) {
  if (const auto number = to_unsigned(read_text(node, "a whole number"))) return *number;
  return read_bytes(node);
}

Value read_value(const Node& node) {
  if (node.is_null()) return {};
  const std::string& word = read_text(node, "a single value");
  if (node.quoted) return word;
  if (word == "true" || word == "false") return word == "true";
  if (const auto whole = to_unsigned(word)) return *whole;
  if (const auto number = to_double(word)) return *number;
  return word;
}

std::vector<Field> read_fields(const Node& node) {
  if (!node.is_map()) throw InputError(node.where, "expected a map of names and values");
  std::vector<Field> fields;
  fields.reserve(node.keys.size());
  for (std::size_t i = 0; i < node.keys.size(); ++i) fields.push_back({node.keys[i].text, read_value(node.items[i])});
  return fields;
}

double read_sample(const Node& node) {
  const double sample = read_number(node);
  if (sample <= 0) throw InputError(node.where, "a time must be above zero");
  return sample;
}

Round read_round(const Node& node) {
  MapReader map(node, "a round");
  Round round;
  round.samples_us = list(map, "samples_us", read_sample);
  if (round.samples_us.empty()) throw InputError(node.where, "a round needs 'samples_us'");
  return round;
}

CaseInfo read_info(MapReader& map) {
  CaseInfo info;
  info.id = read_string(map.need("case_id"));
  info.status = read_keyword<Status>(map.need("status"), "status");
  info.reason = text(map, "reason");
  info.test = text(map, "test");
  info.variant = text(map, "variant");
  info.baseline = text(map, "baseline");
  info.from = text(map, "from");
  info.to = text(map, "to");
  if (const Node* ranks = present(map, "ranks")) info.ranks = read_whole(*ranks);
  info.size_bytes = read_whole(map.need("size_bytes"));
  if (const Node* moved = present(map, "moved_bytes")) info.moved_bytes = read_whole(*moved);
  info.executor = text(map, "executor");
  info.engine = text(map, "engine");
  info.prelaunch = flag(map, "prelaunch");
  info.multi_signal = flag(map, "multi_signal");
  info.swept = list(map, "swept", read_string);
  info.notes = list(map, "notes", read_string);
  return info;
}

/// Those of the columns that are there: text, or a figure.
std::vector<Field> read_columns(MapReader& map, std::span<const char* const> names) {
  std::vector<Field> fields;
  for (const char* name : names) {
    if (const Node* value = present(map, name)) fields.push_back({name, read_value(*value)});
  }
  return fields;
}

CaseResult read_case(const Node& node) {
  MapReader map(node, "a case");
  CaseResult result;
  result.info = read_info(map);
  for (std::size_t i = 0; i < node.keys.size(); ++i) {
    if (is_setting_column(node.keys[i].text))
      result.info.settings.push_back({node.keys[i].text, read_value(node.items[i])});
  }
  result.judgement = read_columns(map, kJudgementColumns);
  result.observations = read_columns(map, kObservationColumns);
  result.validated = flag(map, "validated");
  result.mechanism = text(map, "mechanism");
  result.pages = text(map, "pages");
  if (result.info.status != Status::ok) return result;
  if (const Node* validated = present(map, "validated"); validated != nullptr && !result.validated) {
    throw InputError(validated->where, "a case that is ok has been validated");
  }
  result.validated = true;
  if (const Node* submit = present(map, "submit_us")) result.submit_us = read_number(*submit);
  for (const auto& [name, member] : kPhaseColumns) {
    const Node* phase = present(map, name);
    if (phase == nullptr) continue;
    Phases phases = result.phases.value_or(Phases{});
    phases.*member = read_number(*phase);
    result.phases = phases;
  }
  result.transfers = list(map, "transfers", [](const Node& item) {
    MapReader one(item, "a transfer");
    const Node& bytes = one.need("bytes");
    const Node* moved = one.find("moved_bytes");
    return TransferTime{text(one, "from"),
                        text(one, "to"),
                        text(one, "by"),
                        text(one, "engine"),
                        read_whole(one.need("workers")),
                        read_whole(bytes),
                        read_whole(moved != nullptr ? *moved : bytes),
                        read_sample(one.need("mean_us"))};
  });
  result.rounds = list(map, "rounds", read_round);
  if (result.rounds.empty()) throw InputError(node.where, "a case that is ok needs 'rounds' of samples");
  return result;
}

Standing read_standing(const Node& node) {
  MapReader map(node, "a node of the fleet");
  const auto ratio = [&map](std::string_view key) {
    const Node* value = present(map, key);
    return value != nullptr ? std::optional(read_number(*value)) : std::nullopt;
  };
  return {text(map, "node"), text(map, "hostname"),   ratio("score"),
          ratio("worst"),    text(map, "worst_case"), text(map, "problem")};
}

MachineRecord read_machine(const Node& node) {
  MapReader map(node, "'machine'");
  MachineRecord machine;
  machine.name = text(map, "name");
  machine.simulated = flag(map, "simulated");
  machine.gpus = list(map, "gpus", read_fields);
  machine.hosts = list(map, "hosts", read_fields);
  machine.nics = list(map, "nics", read_fields);
  machine.nodes = list(map, "nodes", read_fields);
  if (const Node* environment = present(map, "environment")) machine.environment = read_fields(*environment);
  return machine;
}

}  // namespace

Node parse_saved(const Source& source) {
  if (source->text.starts_with("case_id,"))
    throw InputError({source}, "a CSV has no samples; save results with --output FILE.json");
  return parse_document(source);
}

Results read_results_file(const std::string& path) { return read_results(parse_saved(read_source(path))); }

bool holds_results(const Node& root) { return std::ranges::find(root.keys, "format", &Node::text) != root.keys.end(); }

Results read_results(const Node& root) {
  if (!holds_results(root)) {
    throw InputError(root.where, "these are not saved results; save some with 'xferlab run ... --output FILE.json'");
  }
  MapReader map(root, "a results file");
  read_version(map.need("format"));
  map.need("cases");
  Results results;
  results.program_version = text(map, "xferlab");
  results.machine = read_machine(map.need("machine"));
  results.interrupted = flag(map, "interrupted");
  results.overrides = list(map, "overrides", read_string);
  results.cases = list(map, "cases", [&results](const Node& node) {
    MapReader entry(node, "a case");
    results.machine.simulated = flag(entry, "simulated") || results.machine.simulated;
    return read_case(node);
  });
  results.sources = list(map, "sources", [](const Node& node) {
    MapReader entry(node, "a source");
    return SourceText{text(entry, "name"), text(entry, "text")};
  });
  results.remarks = list(map, "remarks", read_string);
  results.findings = list(map, "findings", [](const Node& node) {
    MapReader entry(node, "a finding");
    return Finding{text(entry, "culprit"), text(entry, "reason")};
  });
  results.fleet = list(map, "fleet", read_standing);
  results.skipped = list(map, "skipped", [](const Node& node) {
    MapReader entry(node, "a skipped test");
    return Omission{text(entry, "test"), text(entry, "reason")};
  });
  return results;
}

}  // namespace xferlab
