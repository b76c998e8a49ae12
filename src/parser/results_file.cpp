#include "parser/results_file.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "model/columns.hpp"
#include "model/engine_rules.hpp"
#include "parser/documents/document.hpp"
#include "parser/documents/file_kinds.hpp"
#include "parser/documents/map_reader.hpp"
#include "parser/documents/values.hpp"
#include "parser/expectations.hpp"
#include "parser/keys.hpp"
#include "parser/setting_values.hpp"

namespace xferlab::parser {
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

Json round_json(const Round& round) { return {{"process", round.process}, {"samples_us", round.samples_us}}; }

/// "gpu0+gpu1", or "none".
std::vector<Place> read_joined_places(const Node& node) {
  std::vector<Place> places;
  if (read_string(node) == "none") return places;
  for (const auto word : split(node.text, '+'))
    places.push_back(read_place(Node::scalar(std::string(word), node.where)));
  return places;
}

TransferTime read_transfer_time(const Node& node) {
  MapReader map(node, "a transfer");
  const Node& bytes = map.need("bytes");
  const Node* moved = map.find("moved_bytes");
  return {read_joined_places(map.need("from")),
          read_joined_places(map.need("to")),
          read_device(map.need("by")),
          text(map, "engine"),
          read_whole(map.need("workers")),
          read_whole(bytes),
          read_whole(moved != nullptr ? *moved : bytes),
          read_sample(map.need("mean_us"))};
}

Json transfer_time_json(const TransferTime& one) {
  return {{"from", join_places(one.from)},  {"to", join_places(one.to)}, {"by", to_string(one.by)},
          {"engine", one.engine},           {"workers", one.workers},    {"bytes", one.bytes},
          {"moved_bytes", one.moved_bytes}, {"mean_us", one.mean_us}};
}

Component component_named(const std::string& name, const SourceLocation& where) {
  if (looks_like_place(name)) return component_of(read_place(Node::scalar(name, where)));
  const std::string_view local = std::string_view(name).substr(name.find('/') + 1);
  if (local == "host") return {name, ComponentKind::host};  // one whose NUMA node is unknown
  if (local == "nvswitch") return {name, ComponentKind::gpu_switch};
  return {name, local.starts_with("switch") ? ComponentKind::pcie_switch : ComponentKind::other};
}

RouteHop read_hop(const Node& node) {
  constexpr std::string_view kArrow = " -> ";
  const std::string words = read_string(node);
  if (const std::size_t arrow = words.find(kArrow); arrow != std::string::npos)
    return {component_named(words.substr(0, arrow), node.where),
            component_named(words.substr(arrow + kArrow.size()), node.where)};
  const std::size_t space = words.find(' ');
  if (space == std::string::npos) throw InputError(node.where, "expected a link such as 'gpu0 -> gpu1', or an engine");
  const std::string unit = words.substr(space + 1);
  return {component_named(words.substr(0, space), node.where), std::nullopt, unit, unit == "memory"};
}

RunNote read_run_note(const Node& node) {
  const std::string sentence = read_string(node);
  const std::size_t colon = sentence.find(": ##");
  const std::size_t start = RunNote::kBeforeTest.size();
  if (colon == std::string::npos || !sentence.starts_with(RunNote::kBeforeTest)) return sentence;
  const auto test = to_unsigned(sentence.substr(start, colon - start));
  return test ? RunNote(RunNote::Echo{*test, sentence.substr(colon + 2)}) : RunNote(sentence);
}

RouteLoad read_load(const Node& node) {
  MapReader map(node, "a load");
  return {read_hop(map.need("part")), read_whole(map.need("bytes")), number(map, "busy_us")};
}

Note read_note(const Node& node) {
  const std::string sentence = read_string(node);
  for (const auto& [kind, wording] : keywords(NoteKind{})) {
    if (sentence == wording) return kind;
  }
  return sentence;
}

std::set<Caveat> read_caveats(MapReader& map, const CaseResult& result) {
  std::set<Caveat> caveats;
  for (const std::string& word : list(map, "caveats", read_string)) {
    if (const auto caveat = keyword_value<Caveat>(word)) caveats.insert(*caveat);
  }
  if (!caveats.empty()) return caveats;
  // Earlier releases said these only in words.
  if (result.mechanism.find("runtime-chosen") != std::string::npos) caveats.insert(Caveat::runtime_chosen);
  if (result.mechanism.find("assumed ") != std::string::npos) caveats.insert(Caveat::assumed_engines);
  if (result.pages.find("asked for ") != std::string::npos) caveats.insert(Caveat::unconfirmed_pages);
  return caveats;
}

/// Digests are in hexadecimal text, since many readers of JSON round long numbers.
Json effect_json(const NetEffect& effect) {
  return {{"delivered", fmt::format("{:016x}", effect.delivered)}, {"held", fmt::format("{:016x}", effect.held)}};
}

NetEffect read_effect(const Node& node) {
  MapReader map(node, "'effect'");
  const auto digest = [&map](std::string_view key) {
    const Node& value = map.need(key);
    if (const auto parsed = to_unsigned(read_string(value), 16)) return *parsed;
    throw InputError(value.where, "expected 16 hexadecimal digits");
  };
  return {digest("delivered"), digest("held")};
}

Value read_cell(const Node& node, ColumnType type) {
  if (type == ColumnType::text) return read_string(node);
  if (type == ColumnType::flag) return read_bool(node);
  return type == ColumnType::count ? Value(read_whole(node)) : Value(read_number(node));
}

/// `cache` is saved among the fixed columns, so it comes first. A planned case has it in the order of the keys.
std::vector<Field> with_cache_in_place(std::vector<Field> settings) {
  if (settings.empty() || settings.front().name != "cache") return settings;
  const auto is_later = [cache = find_key("cache")](const Field& field) {
    const Key* key = key_of_column(field.name);
    return key != nullptr && key > cache;
  };
  std::ranges::rotate(settings.begin(), settings.begin() + 1, std::ranges::find_if(settings, is_later));
  return settings;
}

std::vector<std::string> placing_columns_among(const std::vector<Field>& settings) {
  std::vector<std::string> columns;
  for (const auto& [name, value] : settings) {
    if ((name == "by" || name.starts_with("each_")) && starts_with_place(to_string(value))) columns.push_back(name);
  }
  return columns;
}

/// Results with no `bottleneck_us` give that time as `bound_us`. It is also the bound of the work only if a case went
/// one way, and was limited by a link of that way or by the one memory that it used.
void reread_old_bound(CaseInfo& info) {
  Ceiling& ceiling = info.ceiling;
  ceiling.us = ceiling.bound_us;
  const auto is_bottleneck = [&ceiling](const RouteHop& hop) { return hop.to && to_string(hop) == ceiling.bottleneck; };
  const bool within_memory = !info.ranks && info.from == info.to && ceiling.bottleneck == info.from + " memory";
  if (!within_memory && std::ranges::none_of(ceiling.route, is_bottleneck)) ceiling.bound_us.reset();
}

/// All but a case's settings and traits.
CaseResult read_record(const Node& node, MapReader& map) {
  CaseResult result;
  CaseInfo& info = result.info;
  info.id = read_string(map.need("case_id"));
  info.status = read_keyword<Status>(map.need("status"), "status");
  info.size_bytes = read_whole(map.need("size_bytes"));
  for (const ResultColumn& column : all_columns()) {
    const Node* cell = column.restore ? present(map, column.name) : nullptr;
    if (cell != nullptr) column.restore(read_cell(*cell, column.type), result);
  }
  if (FleetNode own{text(map, "node"), text(map, "hostname")}; info.id.starts_with(own.name + "/") && !own.name.empty())
    info.node = std::move(own);
  info.baseline = text(map, "baseline");
  info.swept = list(map, "swept", read_string);
  info.notes = list(map, "notes", read_note);
  info.stand_in = text(map, "stand_in");
  info.executor_kind = keyword<ExecutorKind>(map, "executor");
  if (const Node* effect = present(map, "effect")) info.effect = read_effect(*effect);
  info.ceiling.route = list(map, "route", read_hop);
  info.ceiling.route_kind = text(map, "route_kind");
  info.ceiling.absence = text(map, "missing_link");
  if (map.find("bottleneck_us") == nullptr) reread_old_bound(info);
  info.ceiling.loads = list(map, "part_loads", read_load);
  info.ceiling.trust = keyword<RateTrust>(map, "rate_trust").value_or(RateTrust::nominal);
  result.judgement.misses = text(map, "misses");
  result.caveats = read_caveats(map, result);
  for (std::string& name : list(map, "assumed_costs", read_string)) result.assumed_costs.insert(std::move(name));
  if (info.status != Status::ok) {
    result.submit_us.reset();
    result.phases.reset();
    return result;
  }
  if (const Node* validated = present(map, "validated"); validated != nullptr && !result.validated)
    throw InputError(validated->where, "a case that is ok has been validated");
  result.validated = true;
  result.transfers = list(map, "transfers", read_transfer_time);
  result.rounds = list(map, "rounds", read_round);
  if (result.rounds.empty()) throw InputError(node.where, "a case that is ok needs 'rounds' of samples");
  return result;
}

}  // namespace

Json case_json(const CaseResult& result, const std::vector<Field>& columns) {
  const CaseInfo& info = result.info;
  Json object = fields_json(columns);
  add_fields(object, info.columns());
  object["baseline"] = info.baseline;
  object["swept"] = info.swept;
  object["notes"] = texts_of(info.notes);
  if (!info.stand_in.empty()) object["stand_in"] = info.stand_in;
  if (info.effect) object["effect"] = effect_json(*info.effect);
  for (const RouteHop& hop : info.ceiling.route) object["route"].push_back(to_string(hop));
  if (!info.ceiling.route_kind.empty()) object["route_kind"] = info.ceiling.route_kind;
  if (!info.ceiling.absence.empty()) object["missing_link"] = info.ceiling.absence;
  for (const auto& [hop, bytes, busy_us] : info.ceiling.loads)
    object["part_loads"].push_back(
        fields_json({{"part", to_string(hop)}, {"bytes", bytes}, {"busy_us", or_empty(busy_us)}}));
  if (info.ceiling.trust != RateTrust::nominal) object["rate_trust"] = name_of(info.ceiling.trust);
  if (!result.judgement.misses.empty()) object["misses"] = result.judgement.misses;
  for (const Caveat caveat : result.caveats) object["caveats"].push_back(name_of(caveat));
  if (!result.assumed_costs.empty()) object["assumed_costs"] = result.assumed_costs;
  for (const TransferTime& one : result.transfers) object["transfers"].push_back(transfer_time_json(one));
  object["rounds"] = Json::array();
  for (const Round& round : result.rounds) object["rounds"].push_back(round_json(round));
  return object;
}

namespace {

Standing read_standing(const Node& node) {
  MapReader map(node, "a node of the fleet");
  return {{text(map, "node"), text(map, "hostname")},
          number(map, "score"),
          number(map, "worst"),
          text(map, "worst_case"),
          text(map, "problem"),
          text(map, "kind")};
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
  results.remarks = list(map, "remarks", read_run_note);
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
  if (present(map, "not_judged") != nullptr) {
    results.not_judged = list(map, "not_judged", [](const Node& node) {
      MapReader entry(node, "a part that was not judged");
      return UnjudgedPart{text(entry, "part"), text(entry, "reason")};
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

Results ResultsReader::read_file(const std::string& path) { return read(read_source(path)); }

/// "gpu0+gpu1", "[gpu0, gpu1]", "8@gpu0" or a range. Anything else, such as a log's "8 GPUs", names no place.
PlaceList ResultsReader::places(const std::string& names) {
  const auto [entry, fresh] = places_.try_emplace(names);
  if (!fresh || names.empty()) return entry->second;
  const bool bracketed = names.starts_with('[') && names.ends_with(']');
  Node words = Node::list();
  for (const auto word :
       bracketed ? split(std::string_view(names).substr(1, names.size() - 2), ',') : split(names, '+'))
    words.items.push_back(Node::scalar(std::string(trim(word))));
  try {
    return entry->second = read_ranks(words).places;
  } catch (const InputError&) {
    return {};
  }
}

Traits ResultsReader::read_traits(MapReader& map, const CaseInfo& info) {
  Settings settings;
  settings.pattern = keyword<Pattern>(map, "pattern").value_or(Pattern::none);
  settings.goal = keyword<Pattern>(map, "goal").value_or(Pattern::none);
  settings.algorithm = keyword<Algorithm>(map, "algorithm").value_or(Algorithm::direct);
  settings.cache = keyword<CacheState>(map, "cache").value_or(CacheState::hot);
  settings.dtype = keyword_value<ElementType>(text(map, "dtype")).value_or(ElementType::f32);
  settings.clock = keyword<ClockChoice>(map, "asked_clock").value_or(ClockChoice{});
  settings.load = keyword<LoadKind>(map, "load").value_or(LoadKind::none);
  settings.laps = to_unsigned(text(map, "laps")).value_or(1);
  settings.repeat = to_unsigned(text(map, "repeat")).value_or(1);
  bool strided = false;
  for (const auto& [name, axis] : {std::pair("rows", &settings.rows), {"planes", &settings.planes}}) {
    const std::string own = text(map, name);
    if (own.empty() || own == "none") continue;
    strided = true;
    if (own != "mixed") *axis = read_axis(parse_yaml(make_source(name, own)));
  }
  if (const Node* bounds = present(map, kExpect))
    settings.expect = read_saved_expectations(parse_yaml(make_source(to_string(bounds->where), read_string(*bounds))));
  if (const Node* precision = present(map, "precision")) settings.precision = read_precision(*precision);
  if (const Node* budget = present(map, "budget")) settings.budget = read_duration(*budget);
  const std::string matrix = text(map, "matrix");
  return traits_of(settings, {.sources = places(info.from),
                              .destinations = places(info.to),
                              .placement = places(text(map, "placement")),
                              .link = keyword<LinkClass>(map, "link").value_or(LinkClass::none),
                              .delegated = text(map, "algorithm") == "auto",
                              .has_matrix = !matrix.empty() && matrix != "none",
                              .engine = engine_named(info.engine),
                              .swaps = info.executor == name_of(ExecutorKind::swap),
                              .blocks = to_unsigned(text(map, "block_count")).value_or(1),
                              .items = to_unsigned(text(map, "tokens")).value_or(0),
                              .strided = strided,
                              .placing_columns = placing_columns_among(info.settings.all())});
}

CaseResult ResultsReader::read_case(const Node& node) {
  MapReader map(node, "a case");
  CaseResult result = read_record(node, map);
  CaseInfo& info = result.info;
  std::vector<std::size_t> columns;
  std::string written = info.from + '\0' + info.to + '\0' + info.engine + '\0' + info.executor;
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
    info.settings = SharedFields(with_cache_in_place(std::move(settings)));
    known = known_.try_emplace(std::move(written), info.settings, read_traits(map, info)).first;
  }
  std::tie(info.settings, info.traits) = known->second;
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

}  // namespace xferlab::parser
