#include "reporter/conversion.hpp"

#include <numeric>
#include <optional>
#include <set>
#include <utility>

#include "cases/case.hpp"
#include "cases/listed.hpp"
#include "goal/goal.hpp"
#include "model/limits.hpp"
#include "parser/document.hpp"
#include "parser/keys.hpp"
#include "parser/values.hpp"
#include "reporter/description_writer.hpp"

namespace xferlab {
namespace {

Json unwrapped(Json list) { return list.size() == 1 ? list.front() : list; }

/// A plain setting of the whole test, and not one that the transfers now spell out.
bool outlives_conversion(const Key& key) {
  const bool shapes_transfers = key.name == "algorithm" || key.name == "group_size" || key.name == "chunk_size";
  return key.scope == KeyScope::test && key.role != Role::work && !shapes_transfers && !key.in_place &&
         key.type != KeyType::fit && key.type != KeyType::expect;
}

/// A converted case has no peers, and other rivals.
bool outlives_conversion(const Bound& bound, bool has_goal) {
  using enum Metric;
  if (bound.metric == algbw_gb_per_s || bound.metric == busbw_gb_per_s) return has_goal;
  return bound.metric == gb_per_s || bound.metric == time_us || bound.metric == p99_us || bound.metric == gpus ||
         bound.metric == of_bound;
}

/// Whether its transfers carry out one collective, once, between the buffers that `goal` gives.
bool keeps_goal(const PlannedCase& planned) {
  const Settings& settings = planned.settings;
  const Pattern pattern = settings.collective();
  return pattern != Pattern::none && pattern != Pattern::random && !is_pairwise(pattern) && !settings.matrix &&
         blocks_of(settings).count <= 1 && settings.repeat == 1;
}

std::optional<Goal> kept_goal(const PlannedCase& planned) {
  if (!keeps_goal(planned)) return std::nullopt;
  Case point;
  point.settings = planned.settings;
  point.settings.size = planned.info.size_bytes;
  point.ranks = ranks_of(planned.info);
  return goal_of(point);
}

/// The largest chunk of which every transfer moves whole ones; but the goal's own, if that would be crumbs.
Bytes common_chunk(const Goal& goal, const Dispatch& dispatch) {
  constexpr Bytes kMostChunks = 1U << 16U;
  const Bytes input = goal.sides[0].chunks * goal.chunk_bytes;
  Bytes chunk = std::gcd(input, goal.sides[1].chunks * goal.chunk_bytes);
  for (const Transfer& transfer : dispatch.transfers()) chunk = std::gcd(chunk, transfer.bytes);
  if (chunk % goal.chunk_bytes == 0) return goal.chunk_bytes;
  const bool splits_elements = is_reduction(goal.pattern) && chunk % element_bytes(goal.dtype) != 0;
  return splits_elements || input / chunk > kMostChunks ? goal.chunk_bytes : chunk;
}

class CaseWriter {
 public:
  explicit CaseWriter(const PlannedCase& planned)
      : planned_(&planned),
        dispatch_(&planned.dispatch()),
        goal_(kept_goal(planned)),
        size_(goal_ ? common_chunk(*goal_, *dispatch_) : dispatch_->transfers().front().bytes) {
    Method bare = static_cast<const Method&>(planned.settings);
    bare.blocks = {};
    implies_blocks_ = blocks_of(bare).count != 0;
    std::set<std::string> taken;
    for (const auto& transfer : dispatch_->transfers()) {
      names_.push_back(transfer.name);
      while (!taken.insert(names_.back()).second) names_.back() += '_';
      awaited_.insert(transfer.after.begin(), transfer.after.end());
    }
  }

  Json write() {
    Json test = goal_ ? goal_json(*goal_) : Json{{"size", format_size(size_)}};
    if (planned_->settings.dtype != ElementType{}) test["dtype"] = name_of(planned_->settings.dtype);
    for (const auto& key : all_keys()) {
      if (outlives_conversion(key) && is_set(key, planned_->settings))
        add_fields(test, {{std::string(key.name), key.show(planned_->settings)}});
    }
    for (const auto& key : all_keys()) {
      if (key.in_place && is_set(key, planned_->settings))
        test[std::string(key.name)] =
            node_json(parse_yaml(make_source(std::string(key.name), key.in_place(planned_->settings))));
    }
    for (const auto& bound : planned_->settings.expect) {
      if (outlives_conversion(bound, goal_.has_value())) test["expect"][bound.key()] = bound.limit;
    }
    for (const auto& buffer : dispatch_->buffers()) {
      if (buffer.named && !goal_side(buffer)) test["buffers"][buffer.name] = buffer_json(buffer);
    }
    for (TransferId id = 0; id < dispatch_->transfers().size(); ++id) test["transfers"].push_back(transfer_json(id));
    return test;
  }

 private:
  [[nodiscard]] Json goal_json(const Goal& goal) const {
    Json test{{"goal", name_of(goal.pattern)},
              {"ranks", node_json(parse_yaml(make_source("ranks", to_string(goal.ranks))))},
              {"size", format_size(goal.size)}};
    for (const char* name : {"root", "stride", "from_offset", "to_offset"}) {
      const Key& key = *find_key(name);
      if (is_set(key, planned_->settings)) add_fields(test, {{name, key.show(planned_->settings)}});
    }
    if (size_ != goal.chunk_bytes)
      test["buffers"]["in"] = {{"at", "ranks"}, {"chunks", goal.sides[0].chunks * goal.chunk_bytes / size_}};
    return test;
  }

  /// If it is a rank's input or output.
  [[nodiscard]] std::optional<Goal::Side> goal_side(const Buffer& buffer) const {
    for (std::size_t side = 0; goal_ && buffer.rank && side < goal_->sides.size(); ++side) {
      if (goal_->buffer(2 * *buffer.rank + side).name == buffer.name) return goal_->sides.at(side);
    }
    return std::nullopt;
  }

  [[nodiscard]] bool is_in_chunks(const Buffer& buffer) const {
    return goal_ && buffer.named &&
           (goal_side(buffer) || (buffer.bytes % size_ == 0 && buffer.bytes / size_ <= limits::kCount));
  }

  [[nodiscard]] Json buffer_json(const Buffer& buffer) const {
    Json object{{"at", goal_ && buffer.rank ? fmt::format("rank{}", *buffer.rank) : to_string(buffer.place)}};
    if (is_in_chunks(buffer)) {
      object["chunks"] = buffer.bytes / size_;
    } else {
      object["size"] = format_size(buffer.bytes);
    }
    return object;
  }

  /// Whether its ends can give its length as a range of chunks, which follows the size where a number would not.
  [[nodiscard]] bool has_ranges(const Transfer& transfer) const {
    const auto is_chunked = [this](const Span& span) { return is_in_chunks(dispatch_->buffers()[span.buffer]); };
    return transfer.bytes != size_ && transfer.bytes % size_ == 0 &&
           (std::ranges::any_of(transfer.from, is_chunked) || std::ranges::any_of(transfer.to, is_chunked));
  }

  [[nodiscard]] std::string named_end(Span span, const Transfer& transfer) const {
    const Buffer& buffer = dispatch_->buffers()[span.buffer];
    if (!is_in_chunks(buffer)) return span_text(*dispatch_, span);
    span.offset -= goal_side(buffer).value_or(Goal::Side{}).start;
    std::string text = fmt::format("{}.{}", buffer.name, span.offset / size_);
    if (has_ranges(transfer)) text += fmt::format("..{}", (span.offset + transfer.bytes) / size_ - 1);
    return span.offset % size_ == 0 ? text : text + "+" + format_size(span.offset % size_);
  }

  /// A bare place takes its offset from the key, which then counts for the named buffers beside it too.
  Json ends(const Transfer& transfer, const std::vector<Span>& spans, const char* offset_key, Json& offsets) const {
    Bytes shared = 0;
    for (const auto& span : spans) {
      if (!dispatch_->buffers()[span.buffer].named) shared = span.offset;
    }
    if (shared != 0) offsets[offset_key] = shared;
    Json list = Json::array();
    for (const auto& span : spans) {
      const Buffer& buffer = dispatch_->buffers()[span.buffer];
      list.push_back(buffer.named ? named_end({span.buffer, span.offset - shared}, transfer) : to_string(buffer.place));
    }
    return unwrapped(list);
  }

  [[nodiscard]] Json transfer_json(TransferId id) const {
    const Transfer& transfer = dispatch_->transfers()[id];
    const auto& [carrier, by, engine, sync] = dispatch_->booking(id);
    Json object = Json::object();
    if (awaited_.contains(id) || !transfer.name.starts_with('#')) object["name"] = names_[id];
    Json offsets = Json::object();
    const Json from = ends(transfer, transfer.from, "from_offset", offsets);
    const Json to = ends(transfer, transfer.to, "to_offset", offsets);
    if (transfer.exchange) object["exchange"] = Json::array({from, to});
    if (!transfer.exchange && !transfer.from.empty()) object["from"] = from;
    if (!transfer.exchange && !transfer.to.empty()) object["to"] = to;
    object.update(offsets);
    if (transfer.bytes != size_ && !has_ranges(transfer)) object["size"] = format_size(transfer.bytes);
    for (const TransferId earlier : transfer.after) object["after"].push_back(names_[earlier]);
    if (implies_blocks_ && !goal_) object["blocks"] = 1;  // or it would be repeated again
    if (carrier.executor != ExecutorKind::parallel || transfer.exchange || object.contains("blocks"))
      object["executor"] = name_of(carrier.executor);
    if (engine) object["engine"] = name_of(engine);
    if (by != WorkingEnd(Side::automatic)) object["by"] = to_string(by);
    if (sync != SyncKind::automatic) object["sync"] = name_of(sync);
    if (!carrier.engine_ids.empty()) object["engine_id"] = unwrapped(carrier.engine_ids);
    if (carrier.workers) object["workers"] = *carrier.workers;
    if (carrier.peer_engine_id) object["peer_engine_id"] = *carrier.peer_engine_id;
    if (carrier.ways) object["ways"] = *carrier.ways;
    if (carrier.queues) object["queues"] = *carrier.queues;
    if (carrier.group != (goal_ ? issuing_rank(*dispatch_, transfer, by) : 0)) object["group"] = carrier.group;
    if (transfer.step != 0) object["step"] = transfer.step;
    if (transfer.background) object["background"] = true;
    return object;
  }

  const PlannedCase* planned_;
  const Dispatch* dispatch_;
  std::optional<Goal> goal_;
  Bytes size_;  // of a transfer that does not say
  bool implies_blocks_ = false;
  std::vector<std::string> names_;
  std::set<TransferId> awaited_;
};

/// Each case becomes a variant of its test.
Json converted(const PlannedRun& run) {
  Json tests = Json::array();
  for (const auto& planned : run.cases) {
    const CaseInfo& info = planned.info;
    if (planned.dispatch().transfers().empty() || planned.dispatch().schedule->chase) continue;
    if (tests.empty() || tests.back()["name"] != info.test) tests.push_back({{"name", info.test}});
    tests.back()["variants"][info.id.substr(info.test.size() + 1)] = CaseWriter(planned).write();
  }
  return {{"version", kFormatVersion}, {"tests", tests}};
}

}  // namespace

std::vector<Omission> conversion_losses(const PlannedRun& run) {
  std::set<std::pair<std::string, std::string>> lost;
  std::string_view last_baseline;
  for (const auto& planned : run.cases) {
    const CaseInfo& info = planned.info;
    const Settings& settings = planned.settings;
    if (settings.pattern == Pattern::latency) lost.emplace(info.test, "pattern: latency");
    if (settings.goal != Pattern::none && !keeps_goal(planned)) lost.emplace(info.test, "goal");
    if (settings.pace == Pace::recorded) lost.emplace(info.test, "pace");
    if (settings.kv_cache) lost.emplace(info.test, "kv_cache");
    for (const auto& bound : settings.expect) {
      if (!outlives_conversion(bound, keeps_goal(planned))) lost.emplace(info.test, bound.key());
    }
    if (std::exchange(last_baseline, info.baseline) == info.id) lost.emplace(info.test, "baseline");  // and not first
  }
  std::vector<Omission> losses;
  losses.reserve(lost.size());
  for (const auto& [test, key] : lost)
    losses.push_back({test, "'" + key + "' cannot be said of plain transfers, and is left out"});
  return losses;
}

std::string converted_yaml(const PlannedRun& run) { return yaml_text(converted(run)); }
std::string converted_json(const PlannedRun& run) { return json_text(converted(run)); }

}  // namespace xferlab
