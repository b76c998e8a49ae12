#include "parser/case_record.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "model/columns.hpp"
#include "model/engine_rules.hpp"
#include "parser/documents/document.hpp"
#include "parser/documents/values.hpp"
#include "parser/expectations.hpp"
#include "parser/keys.hpp"
#include "parser/saved_values.hpp"
#include "parser/setting_values.hpp"

namespace xferlab::parser {
namespace {

double read_sample(const Node& node) {
  const auto plain = to_double(node.text);  // nearly all of a file is samples
  const double sample = plain ? *plain : read_number(node);
  if (sample <= 0) throw InputError(node.where, "a time must be above zero");
  return sample;
}

Round read_round(const Node& node) {
  MapReader map(node, "a round");
  Round round;
  round.samples_us = saved_list(map, "samples_us", read_sample);
  if (const Node* process = saved_value(map, "process")) round.process = read_whole(*process);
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
          saved_text(map, "engine"),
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

RouteLoad read_load(const Node& node) {
  MapReader map(node, "a load");
  return {read_hop(map.need("part")), read_whole(map.need("bytes")), saved_number(map, "busy_us")};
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
  for (const std::string& word : saved_list(map, "caveats", read_string)) {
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
    const Node* cell = column.restore ? saved_value(map, column.name) : nullptr;
    if (cell != nullptr) column.restore(read_cell(*cell, column.type), result);
  }
  if (FleetNode own{saved_text(map, "node"), saved_text(map, "hostname")};
      info.id.starts_with(own.name + "/") && !own.name.empty())
    info.node = std::move(own);
  info.baseline = saved_text(map, "baseline");
  info.swept = saved_list(map, "swept", read_string);
  info.notes = saved_list(map, "notes", read_note);
  info.stand_in = saved_text(map, "stand_in");
  if (const Node* partly = saved_value(map, "partly_validated")) info.partly_validated = read_bool(*partly);
  info.executor_kind = saved_keyword<ExecutorKind>(map, "executor");
  if (const Node* effect = saved_value(map, "effect")) info.effect = read_effect(*effect);
  info.ceiling.route = saved_list(map, "route", read_hop);
  info.ceiling.route_kind = saved_text(map, "route_kind");
  info.ceiling.absence = saved_text(map, "missing_link");
  if (map.find("bottleneck_us") == nullptr) reread_old_bound(info);
  info.ceiling.loads = saved_list(map, "part_loads", read_load);
  info.ceiling.trust = saved_keyword<RateTrust>(map, "rate_trust").value_or(RateTrust::nominal);
  result.judgement.misses = saved_text(map, "misses");
  result.caveats = read_caveats(map, result);
  result.by_copy_engines = saved_text(map, "observed") == "copy engine";
  for (std::string& name : saved_list(map, "assumed_costs", read_string)) result.assumed_costs.insert(std::move(name));
  if (info.status != Status::ok) {
    result.submit_us.reset();
    result.phases.reset();
    return result;
  }
  if (const Node* validated = saved_value(map, "validated");
      validated != nullptr && !info.partly_validated && !read_bool(*validated))
    throw InputError(validated->where, "a case that is ok has been validated");
  result.validated = true;
  result.transfers = saved_list(map, "transfers", read_transfer_time);
  result.rounds = saved_list(map, "rounds", read_round);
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
  if (info.partly_validated) object["partly_validated"] = true;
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

/// "gpu0+gpu1", "[gpu0, gpu1]", "8@gpu0" or a range. Anything else, such as a log's "8 GPUs", names no place.
PlaceList CaseReader::places(const std::string& names) {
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

Traits CaseReader::read_traits(MapReader& map, const CaseInfo& info) {
  Settings settings;
  settings.pattern = saved_keyword<Pattern>(map, "pattern").value_or(Pattern::none);
  settings.goal = saved_keyword<Pattern>(map, "goal").value_or(Pattern::none);
  settings.algorithm = saved_keyword<Algorithm>(map, "algorithm").value_or(Algorithm::direct);
  settings.cache = saved_keyword<CacheState>(map, "cache").value_or(CacheState::hot);
  settings.dtype = keyword_value<ElementType>(saved_text(map, "dtype")).value_or(ElementType::f32);
  settings.clock = saved_keyword<ClockChoice>(map, "asked_clock").value_or(ClockChoice{});
  settings.load = saved_keyword<LoadKind>(map, "load").value_or(LoadKind::none);
  settings.laps = to_unsigned(saved_text(map, "laps")).value_or(1);
  settings.repeat = to_unsigned(saved_text(map, "repeat")).value_or(1);
  bool strided = false;
  for (const auto& [name, axis] : {std::pair("rows", &settings.rows), {"planes", &settings.planes}}) {
    const std::string own = saved_text(map, name);
    if (own.empty() || own == "none") continue;
    strided = true;
    if (own != "mixed") *axis = read_axis(parse_yaml(make_source(name, own)));
  }
  if (const Node* bounds = saved_value(map, kExpect))
    settings.expect = read_saved_expectations(parse_yaml(make_source(to_string(bounds->where), read_string(*bounds))));
  if (const Node* precision = saved_value(map, "precision")) settings.precision = read_precision(*precision);
  if (const Node* budget = saved_value(map, "budget")) settings.budget = read_duration(*budget);
  const std::string matrix = saved_text(map, "matrix");
  return traits_of(settings, {.sources = places(info.from),
                              .destinations = places(info.to),
                              .placement = places(saved_text(map, "placement")),
                              .link = saved_keyword<LinkClass>(map, "link").value_or(LinkClass::none),
                              .delegated = saved_text(map, "algorithm") == "auto",
                              .has_matrix = !matrix.empty() && matrix != "none",
                              .engine = engine_named(info.engine),
                              .blocks = to_unsigned(saved_text(map, "block_count")).value_or(1),
                              .items = to_unsigned(saved_text(map, "tokens")).value_or(0),
                              .strided = strided,
                              .placing_columns = placing_columns_among(info.settings.all())});
}

CaseResult CaseReader::read(const Node& node) {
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

}  // namespace xferlab::parser
