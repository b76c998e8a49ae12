#include "parser/results_reader.hpp"

#include <fmt/format.h>

#include <algorithm>

#include <map>
#include "parser/bounds.hpp"
#include "parser/document.hpp"
#include "parser/file_kinds.hpp"
#include "parser/keys.hpp"
#include "parser/map_reader.hpp"
#include "parser/setting_values.hpp"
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
  values.reserve(node->items.size());
  for (const auto& item : node->items) values.push_back(read(item));
  return values;
}

std::optional<double> number(MapReader& map, std::string_view key) {
  const Node* node = present(map, key);
  return node != nullptr ? std::optional(read_number(*node)) : std::nullopt;
}

/// A word of a later release counts as none.
template <class Enum>
std::optional<Enum> keyword(MapReader& map, std::string_view key) {
  return keyword_value<Enum>(text(map, key));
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
  const auto plain = to_double(node.text);  // nearly all of a file is samples
  const double sample = plain ? *plain : read_number(node);
  if (sample <= 0) throw InputError(node.where, "a time must be above zero");
  return sample;
}

Round read_round(const Node& node) {
  MapReader map(node, "a round");
  Round round;
  round.samples_us = list(map, "samples_us", read_sample);
  if (const Node* process = present(map, "process")) round.process = read_whole(*process);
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
  info.stand_in = text(map, "stand_in");
  info.ceiling = {number(map, "bound_us"), text(map, "bottleneck"), text(map, "missing_link"),
                  list(map, "route", read_string), text(map, "route_kind")};
  if (FleetNode node{text(map, "node"), text(map, "hostname")};
      info.id.starts_with(node.name + "/") && !node.name.empty())
    info.node = std::move(node);
  return info;
}

std::optional<Place> one_place(const std::string& places) {
  const bool one = looks_like_place(places) && places.find('+') == std::string::npos;
  return one ? std::optional(read_place(Node::scalar(places))) : std::nullopt;
}

Traits read_traits(MapReader& map, const CaseInfo& info) {
  Traits traits;
  traits.pattern = keyword<Pattern>(map, "pattern").value_or(Pattern::none);
  if (const Pattern goal = keyword<Pattern>(map, "goal").value_or(Pattern::none); goal != Pattern::none) {
    traits.pattern = goal;
    traits.own_schedule = true;
  }
  traits.algorithm = keyword<Algorithm>(map, "algorithm").value_or(Algorithm::direct);
  traits.own_schedule = traits.own_schedule || text(map, "algorithm") == "auto";
  traits.cache = keyword<CacheState>(map, "cache").value_or(CacheState::hot);
  traits.link = keyword<LinkClass>(map, "link").value_or(LinkClass::none);
  const std::string matrix = text(map, "matrix");
  traits.has_matrix = !matrix.empty() && matrix != "none";
  traits.blocks = to_unsigned(text(map, "block_count")).value_or(1);
  traits.laps = to_unsigned(text(map, "laps")).value_or(1);
  traits.repeat = to_unsigned(text(map, "repeat")).value_or(1);
  traits.tokens = to_unsigned(text(map, "tokens")).value_or(0);
  if (const auto from = one_place(info.from), to = one_place(info.to); from && to) traits.way = Way{*from, *to};
  traits.placing_columns = placing_columns(info.settings.all());
  if (const Node* bounds = present(map, kExpect))
    traits.bounds = read_saved_bounds(parse_yaml(make_source(to_string(bounds->where), read_string(*bounds))));
  if (const Node* precision = present(map, "precision")) traits.precision = read_precision(*precision);
  if (const Node* budget = present(map, "budget")) traits.budget = read_duration(*budget);
  return traits;
}

Judgement read_judgement(MapReader& map) {
  Judgement judgement{{}, text(map, "misses"), keyword<Verdict>(map, "verdict"), number(map, "ratio"), {}};
  if (const std::string word = text(map, "expectation"); !word.empty()) judgement.met = word == "met";
  if (const auto low = number(map, "ci_low"), high = number(map, "ci_high"); low && high)
    judgement.interval = Interval{*low, *high};
  return judgement;
}

/// Those of the columns that are there: text, or a figure.
std::vector<Field> read_columns(MapReader& map, std::span<const char* const> names) {
  std::vector<Field> fields;
  for (const char* name : names) {
    if (const Node* value = present(map, name)) fields.push_back({name, read_value(*value)});
  }
  return fields;
}

void read_measurements(const Node& node, MapReader& map, CaseResult& result) {
  result.judgement = read_judgement(map);
  result.observations = read_columns(map, kObservationColumns);
  result.validated = flag(map, "validated");
  result.mechanism = text(map, "mechanism");
  result.pages = text(map, "pages");
  if (result.info.status != Status::ok) return;
  if (const Node* validated = present(map, "validated"); validated != nullptr && !result.validated) {
    throw InputError(validated->where, "a case that is ok has been validated");
  }
  result.validated = true;
  result.submit_us = number(map, "submit_us");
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
}

Standing read_standing(const Node& node) {
  MapReader map(node, "a node of the fleet");
  return {{text(map, "node"), text(map, "hostname")},
          number(map, "score"),
          number(map, "worst"),
          text(map, "worst_case"),
          text(map, "problem")};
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
  machine.drift = number(map, "drift");
  machine.diagnoses = list(map, "diagnoses", [](const Node& item) {
    MapReader one(item, "a diagnosis");
    return Diagnosis{text(one, "check"),   list(one, "devices", read_string),
                     text(one, "finding"), text(one, "cost"),
                     text(one, "advice"),  flag(one, "fault")};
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
  results.program_version = text(map, "xferlab");
  results.machine = read_machine(map.need("machine"));
  results.interrupted = flag(map, "interrupted");
  results.strict = flag(map, "strict");
  if (const Node* started = present(map, "started")) {
    results.started = to_moment(read_string(*started));
    if (!results.started) throw InputError(started->where, "expected a time such as 2026-03-01T12:00:00Z");
  }
  results.overrides = list(map, "overrides", read_string);
  results.sources = list(map, "sources", [](const Node& node) {
    MapReader entry(node, "a source");
    return SourceText{text(entry, "name"), text(entry, "text")};
  });
  results.remarks = list(map, "remarks", read_string);
  results.findings = list(map, "findings", [](const Node& node) {
    MapReader entry(node, "a finding");
    return Finding{text(entry, "culprit"), text(entry, "reason"),
                   keyword<FindingKind>(entry, "kind").value_or(FindingKind::measured), text(entry, "node")};
  });
  results.fleet = list(map, "fleet", read_standing);
  results.skipped = list(map, "skipped", [](const Node& node) {
    MapReader entry(node, "a skipped test");
    return Omission{text(entry, "test"), text(entry, "reason"), flag(entry, "lapses")};
  });
  return results;
}

}  // namespace

Results ResultsReader::read_file(const std::string& path) { return read(read_source(path)); }

CaseResult ResultsReader::read_case(const Node& node) {
  MapReader map(node, "a case");
  CaseResult result;
  CaseInfo& info = result.info = read_info(map);
  std::vector<std::size_t> columns;
  std::string written = info.from + '\0' + info.to;
  for (std::size_t i = 0; i < node.keys.size(); ++i) {
    if (!is_setting_column(node.keys[i].text)) continue;
    columns.push_back(i);
    written.append(1, '\0')
        .append(node.keys[i].text)
        .append(1, node.items[i].quoted ? '"' : '=')
        .append(node.items[i].text);
  }
  auto known = known_.find(written);
  if (known == known_.end()) {
    std::vector<Field> settings;
    settings.reserve(columns.size());
    for (const std::size_t i : columns) settings.push_back({node.keys[i].text, read_value(node.items[i])});
    info.settings = SharedFields(std::move(settings));
    known = known_.try_emplace(std::move(written), info.settings, read_traits(map, info)).first;
  }
  std::tie(info.settings, info.traits) = known->second;
  read_measurements(node, map, result);
  return result;
}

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
  list(map, "cases", [&take](const Node& node) { return take(node), true; });  // those of a file in YAML
  if (failure) throw InputError(*failure);
  results.cases = std::move(cases);
  results.machine.simulated |= simulated;
  return results;
}

}  // namespace xferlab
