#include "reporter/conversion.hpp"

#include <fmt/format.h>

#include <numeric>
#include <optional>
#include <set>
#include <utility>

#include "model/limits.hpp"
#include "parser/documents/values.hpp"
#include "parser/keys.hpp"
#include "parser/setting_values.hpp"
#include "planner/cases/case.hpp"
#include "planner/cases/listed.hpp"
#include "planner/dispatch.hpp"
#include "planner/goals/goal.hpp"
#include "planner/schedules/algorithms.hpp"
#include "planner/schedules/order.hpp"
#include "reporter/description_writer.hpp"
#include "reporter/json.hpp"

namespace xferlab::reporter {
namespace {

parser::Json unwrapped(parser::Json list) { return list.size() == 1 ? list.front() : list; }

bool is_among(const Key& key, std::initializer_list<std::string_view> names) {
  return std::ranges::count(names, key.name) != 0;
}

/// How a converted case says its transfers.
enum class Form : std::uint8_t {
  goal,     // once through, as its algorithm has them. Blocks, chunks and staging follow from the same keys as before
  plain,    // one by one, each with its own method
  pattern,  // not at all, since its engine chooses them
};

Form form_of(const planner::PlannedCase& planned) {
  if (planned.dispatch().delegated) return Form::pattern;
  const Settings& settings = planned.settings;
  return planned.collective && !is_pairwise(settings.collective()) && !settings.matrix ? Form::goal : Form::plain;
}

/// A setting of the whole test, and not one that the transfers now spell out.
bool outlives_conversion(const Key& key, const planner::PlannedCase& planned) {
  const Form form = form_of(planned);
  if (is_among(key, {"size", "ranks", "fit", "expect", "kv_cache"})) return false;
  if (form == Form::pattern) return true;
  if (key.role == Role::work)
    return is_among(key, {"dtype", "repeat"}) ||
           (form == Form::goal && is_among(key, {"root", "stride", "run_only", "rows", "planes"}));
  if (key.name == "algorithm")
    return form == Form::goal && planner::splits_at_nodes(planned.settings, planned.dispatch());
  if (key.name == "group_size") return false;
  return form == Form::goal || key.scope == KeyScope::test;
}

parser::Json value_json(const Key& key, const Settings& settings) {
  const Value shown = key.show(settings);
  return std::holds_alternative<std::string>(shown) ? node_json(key.write(settings))
                                                    : parser::fields_json({{"value", shown}}).front();
}

parser::Json ranks_json(const PlaceList& ranks) { return node_json(parser::write_ranks({std::nullopt, ranks})); }

/// A converted case has no peers, and other rivals.
bool outlives_conversion(const Expectation& expectation, bool has_goal) {
  const Metric metric = expectation.metric;
  if (metric == Metric{"algbw_gb_per_s"} || metric == Metric{"busbw_gb_per_s"}) return has_goal;
  return metric == kRateMetric || metric == kTimeMetric || metric == kTailMetric || metric == kGpusMetric ||
         is_share_of_hardware(metric) || metric == kOfKnownRateMetric || metric == kStallShareMetric;
}

void add_settings(const planner::PlannedCase& planned, parser::Json& test) {
  const Settings& settings = planned.settings;
  for (const auto& key : parser::all_keys()) {
    if (outlives_conversion(key, planned) && parser::is_set(key, settings))
      test[std::string(key.name)] = value_json(key, settings);
  }
  for (const auto& expectation : settings.expect) {
    if (!outlives_conversion(expectation, form_of(planned) != Form::plain)) continue;
    test["expect"][expectation.key()] = expectation.limit;
    if (expectation.where_known) test["expect"]["where_known"] = true;
    if (expectation.allow_noise) test["expect"]["allow_noise"] = true;
  }
}

parser::Json pattern_json(const planner::PlannedCase& planned) {
  parser::Json test{{"ranks", ranks_json(planned.collective->ranks)}};
  if (!planned.settings.matrix) test["size"] = format_size(planned.settings.size);
  add_settings(planned, test);
  return test;
}

planner::Goal kept_goal(const planner::PlannedCase& planned) {
  planner::Case point = *planned.collective;
  point.settings.size = planned.info.size_bytes;
  return planner::goal_of(point).value_or(planner::Goal{});
}

Schedule once_through(const planner::Goal& goal, const planner::Case& point) {
  Schedule schedule = point.listed ? point.listed->schedule : planner::schedule_for(goal, point);
  planner::sort_transfers(schedule);
  return schedule;
}

/// Its first repeat, and the buffers of that.
Schedule first_repeat(Schedule schedule) {
  if (std::erase_if(schedule.transfers, [](const Transfer& transfer) { return transfer.repeat != 0; }) == 0)
    return schedule;
  std::size_t used = 0;
  for (const Transfer& transfer : schedule.transfers) {
    for (const auto* side : {&transfer.from, &transfer.to}) {
      for (const Span& span : *side) used = std::max(used, span.buffer + 1);
    }
  }
  schedule.buffers.resize(used);
  return schedule;
}

/// The largest chunk of which every transfer moves whole ones; but the goal's own, if that would be crumbs.
Bytes common_chunk(const planner::Goal& goal, const Schedule& schedule) {
  constexpr Bytes kMostChunks = 1U << 16U;
  const Bytes input = goal.sides[0].chunks * goal.chunk_bytes;
  Bytes chunk = std::gcd(input, goal.sides[1].chunks * goal.chunk_bytes);
  for (const Transfer& transfer : schedule.transfers) chunk = std::gcd(chunk, transfer.row_bytes());
  if (chunk % goal.chunk_bytes == 0) return goal.chunk_bytes;
  const bool splits_elements = is_reduction(goal.pattern) && chunk % element_bytes(goal.dtype) != 0;
  return splits_elements || input / chunk > kMostChunks ? goal.chunk_bytes : chunk;
}

Bytes first_size(const Schedule& schedule) {
  const auto first = std::ranges::find_if_not(schedule.transfers, &Transfer::compute);
  return first != schedule.transfers.end() ? first->row_bytes() : 1;
}

class CaseWriter {
 public:
  explicit CaseWriter(const planner::PlannedCase& planned)
      : planned_(&planned),
        goal_(form_of(planned) == Form::goal ? std::optional(kept_goal(planned)) : std::nullopt),
        schedule_(goal_ ? once_through(*goal_, *planned.collective) : first_repeat(planned.dispatch())),
        size_(goal_ ? common_chunk(*goal_, schedule_) : first_size(schedule_)) {
    Method bare = static_cast<const Method&>(planned.settings);
    bare.blocks = {};
    implies_blocks_ = planner::blocks_of(bare).count != 0;
    std::set<std::string> taken;
    for (const auto& transfer : schedule_.transfers) {
      names_.push_back(transfer.name);
      while (!taken.insert(names_.back()).second) names_.back() += '_';
      awaited_.insert(transfer.after.begin(), transfer.after.end());
    }
  }

  parser::Json write() {
    parser::Json test = goal_ ? goal_json(*goal_) : parser::Json{{"size", format_size(size_)}};
    add_settings(*planned_, test);
    for (const auto& buffer : schedule_.buffers) {
      if (buffer.named && !goal_side(buffer)) test["buffers"][buffer.name] = buffer_json(buffer);
    }
    for (TransferId id = 0; id < schedule_.transfers.size(); ++id) test["transfers"].push_back(transfer_json(id));
    return test;
  }

 private:
  [[nodiscard]] parser::Json goal_json(const planner::Goal& goal) const {
    parser::Json test{
        {"goal", name_of(goal.pattern)}, {"ranks", ranks_json(goal.ranks)}, {"size", format_size(goal.size)}};
    if (size_ != goal.chunk_bytes)
      test["buffers"]["in"] = {{"at", "ranks"}, {"chunks", goal.sides[0].chunks * goal.chunk_bytes / size_}};
    return test;
  }

  /// If it is a rank's input or output.
  [[nodiscard]] std::optional<planner::Goal::Side> goal_side(const Buffer& buffer) const {
    for (std::size_t side = 0; goal_ && buffer.rank && side < goal_->sides.size(); ++side) {
      if (goal_->buffer(2 * *buffer.rank + side).name == buffer.name) return goal_->sides.at(side);
    }
    return std::nullopt;
  }

  [[nodiscard]] bool is_in_chunks(const Buffer& buffer) const {
    return goal_ && buffer.named &&
           (goal_side(buffer) || (buffer.bytes % size_ == 0 && buffer.bytes / size_ <= limits::kCount));
  }

  [[nodiscard]] parser::Json buffer_json(const Buffer& buffer) const {
    parser::Json object{{"at", goal_ && buffer.rank ? fmt::format("rank{}", *buffer.rank) : to_string(buffer.place)}};
    if (is_in_chunks(buffer)) {
      object["chunks"] = buffer.bytes / size_;
    } else {
      object["size"] = format_size(buffer.bytes);
    }
    return object;
  }

  /// Whether its ends can give its length as a range of chunks, which follows the size where a number would not.
  [[nodiscard]] bool has_ranges(const Transfer& transfer) const {
    const auto is_chunked = [this](const Span& span) { return is_in_chunks(schedule_.buffers[span.buffer]); };
    return !transfer.shape && transfer.bytes != size_ && transfer.bytes % size_ == 0 &&
           (std::ranges::any_of(transfer.from, is_chunked) || std::ranges::any_of(transfer.to, is_chunked));
  }

  [[nodiscard]] std::string named_end(Span span, const Transfer& transfer) const {
    const Buffer& buffer = schedule_.buffers[span.buffer];
    if (!is_in_chunks(buffer)) return span_text(schedule_, span);
    span.offset -= goal_side(buffer).value_or(planner::Goal::Side{}).start;
    std::string text = fmt::format("{}.{}", buffer.name, span.offset / size_);
    if (has_ranges(transfer)) text += fmt::format("..{}", (span.offset + transfer.bytes) / size_ - 1);
    return span.offset % size_ == 0 ? text : text + "+" + format_size(span.offset % size_);
  }

  /// A bare place takes its offset from the key, which then counts for the named buffers beside it too.
  parser::Json ends(const Transfer& transfer, const std::vector<Span>& spans, const char* offset_key,
                    parser::Json& offsets) const {
    Bytes shared = 0;
    for (const auto& span : spans) {
      if (!schedule_.buffers[span.buffer].named) shared = span.offset;
    }
    if (shared != 0) offsets[offset_key] = shared;
    parser::Json list = parser::Json::array();
    for (const auto& span : spans) {
      const Buffer& buffer = schedule_.buffers[span.buffer];
      list.push_back(buffer.named ? named_end({span.buffer, span.offset - shared}, transfer) : to_string(buffer.place));
    }
    return unwrapped(list);
  }

  /// What the transfer has in place of the test's settings.
  [[nodiscard]] parser::Json own_settings_json(const Transfer& transfer) const {
    const auto& listed = planned_->collective->listed;
    const Amendment* own = listed ? listed->own_settings[transfer.entry].get() : nullptr;
    parser::Json object = parser::Json::object();
    for (const Key* key : own != nullptr ? own->keys : std::vector<const Key*>{}) {
      if (key->role == Role::method && key->type != KeyType::offset)
        object[std::string(key->name)] = value_json(*key, own->values);
    }
    const WorkingEnd& by = (own != nullptr ? own->values : planned_->settings).by;
    if (transfer.group != planner::issuing_rank(schedule_, transfer, by)) object["group"] = transfer.group;
    return object;
  }

  [[nodiscard]] parser::Json carrier_json(const Transfer& transfer, const CarrierChoice& choice) const {
    const auto& [carrier, by, engine, sync] = choice;
    parser::Json object = parser::Json::object();
    if (implies_blocks_) object["blocks"] = 1;  // or it would be repeated again
    if (carrier.executor != ExecutorKind::parallel || transfer.exchanges() || transfer.to.size() > 1)
      object["executor"] = name_of(carrier.executor);
    if (engine) object["engine"] = name_of(engine);
    if (by != WorkingEnd(Side::automatic)) object["by"] = to_string(by);
    if (sync != SyncKind::automatic) object["sync"] = name_of(sync);
    if (!carrier.engine_ids.empty()) object["engine_id"] = unwrapped(carrier.engine_ids);
    if (carrier.workers) object["workers"] = *carrier.workers;
    if (carrier.peer_engine_id) object["peer_engine_id"] = *carrier.peer_engine_id;
    if (carrier.ways) object["ways"] = *carrier.ways;
    if (carrier.queues) object["queues"] = *carrier.queues;
    if (carrier.group != 0) object["group"] = carrier.group;
    return object;
  }

  [[nodiscard]] parser::Json transfer_json(TransferId id) const {
    const Transfer& transfer = schedule_.transfers[id];
    parser::Json object = parser::Json::object();
    if (awaited_.contains(id) || !transfer.unnamed) object["name"] = names_[id];
    const Compute* compute = transfer.compute();
    object.update(compute != nullptr ? compute_json(*compute, transfer.group) : move_json(id));
    for (const TransferId earlier : transfer.after) object["after"].push_back(names_[earlier]);
    if (compute == nullptr)
      object.update(goal_ ? own_settings_json(transfer)
                          : carrier_json(transfer, planned_->dispatch().carrier_choice(id)));
    if (transfer.step != 0) object["step"] = transfer.step;
    if (transfer.background) object["background"] = true;
    return object;
  }

  [[nodiscard]] static parser::Json compute_json(const Compute& compute, std::size_t group) {
    parser::Json object{{"compute", format_duration(compute.time)}, {"on", to_string(compute.on)}};
    if (group != 0) object["group"] = group;
    return object;
  }

  [[nodiscard]] parser::Json move_json(TransferId id) const {
    const Transfer& transfer = schedule_.transfers[id];
    parser::Json object = parser::Json::object();
    parser::Json offsets = parser::Json::object();
    const parser::Json from = ends(transfer, transfer.from, "from_offset", offsets);
    const parser::Json to = ends(transfer, transfer.to, "to_offset", offsets);
    if (transfer.exchanges()) object["exchange"] = parser::Json::array({from, to});
    if (!transfer.exchanges() && !transfer.from.empty()) object["from"] = from;
    if (!transfer.exchanges() && !transfer.to.empty()) object["to"] = to;
    object.update(offsets);
    if (transfer.row_bytes() != size_ && !has_ranges(transfer)) object["size"] = format_size(transfer.row_bytes());
    if (transfer.shape) object["rows"] = node_json(parser::write_axis(transfer.shape->rows));
    if (transfer.shape && transfer.shape->planes.count > 1)
      object["planes"] = node_json(parser::write_axis(transfer.shape->planes));
    return object;
  }

  const planner::PlannedCase* planned_;
  std::optional<planner::Goal> goal_;
  Schedule schedule_;
  Bytes size_;  // of a transfer that does not say
  bool implies_blocks_ = false;
  std::vector<std::string> names_;
  std::set<TransferId> awaited_;
};

/// One engine does another's sums only in a collective, which a step no longer is once it is spelled out.
bool has_staged_step(const planner::PlannedCase& planned) {
  const Dispatch& dispatch = planned.dispatch();
  for (TransferId id = 0; form_of(planned) == Form::plain && id < dispatch.transfers().size(); ++id) {
    if (dispatch.transfers()[id].sums() && dispatch.carrier(id).auxiliary) return true;
  }
  return false;
}

/// Each case becomes a variant of its test.
parser::Json converted(const planner::PlannedRun& run) {
  parser::Json tests = parser::Json::array();
  for (const auto& planned : run.cases) {
    const CaseInfo& info = planned.info;
    if (!is_convertible(planned)) continue;
    if (tests.empty() || tests.back()["name"] != info.test) tests.push_back({{"name", info.test}});
    tests.back()["variants"][info.id.substr(info.test.size() + 1)] =
        form_of(planned) == Form::pattern ? pattern_json(planned) : CaseWriter(planned).write();
  }
  return {{"version", kFormatVersion}, {"tests", tests}};
}

}  // namespace

bool is_convertible(const planner::PlannedCase& planned) {
  return !planned.dispatch().transfers().empty() && planned.settings.pattern != Pattern::latency &&
         !has_staged_step(planned);
}

std::vector<Omission> conversion_losses(const planner::PlannedRun& run) {
  std::set<std::pair<std::string, std::string>> lost;
  std::string_view last_baseline;
  for (const auto& planned : run.cases) {
    const CaseInfo& info = planned.info;
    const Settings& settings = planned.settings;
    if (settings.pattern == Pattern::latency) lost.emplace(info.test, "pattern: latency");
    if (has_staged_step(planned)) lost.emplace(info.test, "a step that sums on an engine which only copies");
    if (settings.pace == Pace::recorded) lost.emplace(info.test, "pace");
    if (settings.kv_cache) lost.emplace(info.test, "kv_cache");
    for (const auto& expectation : settings.expect) {
      if (!outlives_conversion(expectation, form_of(planned) != Form::plain))
        lost.emplace(info.test, expectation.key());
    }
    if (std::exchange(last_baseline, info.baseline) == info.id) lost.emplace(info.test, "baseline");  // and not first
  }
  std::vector<Omission> losses;
  losses.reserve(lost.size());
  for (const auto& [test, key] : lost)
    losses.push_back({test, "'" + key + "' cannot be said of plain transfers, and is left out"});
  return losses;
}

std::string converted_yaml(const planner::PlannedRun& run) { return yaml_text(converted(run)); }
std::string converted_json(const planner::PlannedRun& run) { return json_text(converted(run)); }

}  // namespace xferlab::reporter
