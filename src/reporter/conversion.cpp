#include "reporter/conversion.hpp"

#include <set>
#include <utility>

#include "cases/case.hpp"
#include "parser/document.hpp"
#include "parser/keys.hpp"
#include "reporter/description_writer.hpp"

namespace xferlab {
namespace {

Json unwrapped(Json list) { return list.size() == 1 ? list.front() : list; }

/// A plain setting of the whole test, and not one that the transfers now spell out.
bool outlives_conversion(const Key& key) {
  return key.scope == KeyScope::test && key.role != Role::work && key.name != "algorithm" && !key.in_place &&
         key.type != KeyType::fit && key.type != KeyType::expect;
}

/// A converted case has no pattern, no peers and other rivals.
bool outlives_conversion(const Bound& bound) {
  using enum Metric;
  return bound.metric == gb_per_s || bound.metric == time_us || bound.metric == p99_us || bound.metric == gpus;
}

class CaseWriter {
 public:
  explicit CaseWriter(const PlannedCase& planned)
      : planned_(&planned), dispatch_(&planned.dispatch()), size_(dispatch_->transfers().front().bytes) {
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
    Json test{{"size", format_size(size_)}};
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
      if (outlives_conversion(bound)) test["expect"][bound.key()] = bound.limit;
    }
    for (const auto& buffer : dispatch_->buffers()) {
      if (buffer.named)
        test["buffers"][buffer.name] = {{"at", to_string(buffer.place)}, {"size", format_size(buffer.bytes)}};
    }
    for (TransferId id = 0; id < dispatch_->transfers().size(); ++id) test["transfers"].push_back(transfer_json(id));
    return test;
  }

 private:
  /// A bare place takes its offset from the key, which then counts for the named buffers beside it too.
  Json ends(const std::vector<Span>& spans, const char* offset_key, Json& offsets) const {
    Bytes shared = 0;
    for (const auto& span : spans) {
      if (!dispatch_->buffers()[span.buffer].named) shared = span.offset;
    }
    if (shared != 0) offsets[offset_key] = shared;
    Json list = Json::array();
    for (const auto& span : spans) {
      const Buffer& buffer = dispatch_->buffers()[span.buffer];
      list.push_back(buffer.named ? span_text(*dispatch_, {span.buffer, span.offset - shared})
                                  : to_string(buffer.place));
    }
    return unwrapped(list);
  }

  [[nodiscard]] Json transfer_json(TransferId id) const {
    const Transfer& transfer = dispatch_->transfers()[id];
    const auto& [carrier, by, engine, sync] = dispatch_->booking(id);
    Json object = Json::object();
    if (awaited_.contains(id) || !transfer.name.starts_with('#')) object["name"] = names_[id];
    Json offsets = Json::object();
    const Json from = ends(transfer.from, "from_offset", offsets);
    const Json to = ends(transfer.to, "to_offset", offsets);
    if (transfer.exchange) object["exchange"] = Json::array({from, to});
    if (!transfer.exchange && !transfer.from.empty()) object["from"] = from;
    if (!transfer.exchange && !transfer.to.empty()) object["to"] = to;
    object.update(offsets);
    if (transfer.bytes != size_) object["size"] = format_size(transfer.bytes);
    for (const TransferId earlier : transfer.after) object["after"].push_back(names_[earlier]);
    if (implies_blocks_) object["blocks"] = 1;  // or it would be repeated again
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
    if (carrier.group != 0) object["group"] = carrier.group;
    return object;
  }

  const PlannedCase* planned_;
  const Dispatch* dispatch_;
  Bytes size_;
  bool implies_blocks_ = false;
  std::vector<std::string> names_;
  std::set<TransferId> awaited_;
};

/// Each case becomes a variant of its test.
Json converted(const PlannedRun& run) {
  Json tests = Json::array();
  for (const auto& planned : run.cases) {
    const CaseInfo& info = planned.info;
    if (planned.dispatch().transfers().empty()) continue;
    if (tests.empty() || tests.back()["name"] != info.test) tests.push_back({{"name", info.test}});
    tests.back()["variants"][info.id.substr(info.test.size() + 1)] = CaseWriter(planned).write();
  }
  return {{"version", kFormatVersion}, {"tests", tests}};
}

}  // namespace

std::vector<Omission> conversion_losses(const PlannedRun& run) {
  std::set<std::pair<std::string, std::string>> lost;
  std::string_view last_baseline;
  for (const auto& [info, settings, outcome] : run.cases) {
    for (const auto& bound : settings.expect) {
      if (!outlives_conversion(bound)) lost.emplace(info.test, bound.key());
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
