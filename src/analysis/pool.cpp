#include "analysis/pool.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "analysis/inference.hpp"
#include "analysis/pairing.hpp"
#include "analysis/statistics.hpp"

namespace xferlab::analysis {
namespace {

using Kept = std::vector<const CaseResult*>;

/// The lowest of counts, such as clocks, and the first of anything else.
void keep_worst(const Field& seen, CaseResult& labels) {
  std::vector<Field>& fields = labels.observations;
  const auto own = std::ranges::find(fields, seen.name, &Field::name);
  if (own == fields.end()) {
    labels.observe(seen.name, seen.value);
  } else if (std::holds_alternative<std::uint64_t>(seen.value)) {
    own->value = std::min(own->value, seen.value);
  }
}

void fold_labels(const CaseResult& pass, CaseResult& labels) {
  CaseInfo& info = labels.info;
  const bool failed_before = info.status != Status::ok;
  if (pass.info.status != Status::ok && (!failed_before || pass.info.status == Status::invalid)) {
    // One that ran before and no longer can has not merely been left out.
    info.status = pass.info.status == Status::unsupported ? Status::error : pass.info.status;
    info.reason = "in a later pass: " + pass.info.reason;
  } else if (!failed_before &&
             (partner_key(info) != partner_key(pass.info) || method_of(info) != method_of(pass.info))) {
    info.status = Status::error;
    info.reason = "a later process planned it differently; " + method_differences(info, pass.info);
  }
  for (const auto& note : pass.info.notes) {
    if (std::ranges::find(info.notes, note) == info.notes.end()) info.notes.push_back(note);
  }
  if (info.stand_in.empty() && !pass.info.stand_in.empty()) {
    info.stand_in = pass.info.stand_in;
    labels.pages = pass.pages;
    labels.caveats = pass.caveats;
  }
  labels.assumed_costs.insert(pass.assumed_costs.begin(), pass.assumed_costs.end());
  for (const auto& seen : pass.observations) keep_worst(seen, labels);
  if (pass.throttling && !(labels.throttling && labels.throttling->occurred())) labels.throttling = pass.throttling;
}

/// Over the passes that have the figure.
template <class Get>
std::optional<double> median_over(const Kept& kept, Get get) {
  std::vector<double> values;
  for (const CaseResult* pass : kept) {
    if (const std::optional<double> value = get(*pass)) values.push_back(*value);
  }
  return values.empty() ? std::nullopt : std::optional(median(values));
}

void pool_figures(const Kept& kept, CaseResult& row) {
  row.submit_us = median_over(kept, [](const CaseResult& pass) { return pass.submit_us; });
  for (const auto member : kPhaseMembers) {
    const auto phase = [&](const CaseResult& pass) {
      return pass.phases ? std::optional((*pass.phases).*member) : std::nullopt;
    };
    if (row.phases) (*row.phases).*member = median_over(kept, phase).value_or(0);
  }
  for (Field& field : row.observations) {
    const auto figure = [&field](const CaseResult& pass) {
      const Value value = field_value(pass.observations, field.name);
      return std::holds_alternative<double>(value) ? std::optional(std::get<double>(value)) : std::nullopt;
    };
    if (const auto middle = median_over(kept, figure)) field.value = *middle;
  }
  for (std::size_t i = 0; i < row.transfers.size(); ++i) {
    std::vector<double> means;
    row.transfers[i].samples_us.clear();
    for (const CaseResult* pass : kept) {
      if (i >= pass->transfers.size()) continue;
      means.push_back(pass->transfers[i].mean_us);
      std::ranges::copy(pass->transfers[i].samples_us, std::back_inserter(row.transfers[i].samples_us));
    }
    row.transfers[i].mean_us = mean_of(means);
  }
}

}  // namespace

bool Pool::add(CaseResult pass) {
  const auto [entry, fresh] = index_.try_emplace(pass.info.id, cases_.size());
  Passes& passes = fresh ? cases_.emplace_back(Passes{pass, {}}) : cases_[entry->second];
  passes.labels.rounds.clear();
  if (!fresh) fold_labels(pass, passes.labels);
  if (pass.rounds.empty()) return fresh;
  Process& process = passes.processes[pass.rounds.front().process];
  if (process.passes++ % process.stride != 0) return fresh;
  if (process.kept.size() == kMostPasses) {
    for (std::size_t i = 1; 2 * i < kMostPasses; ++i) process.kept[i] = std::move(process.kept[2 * i]);
    process.kept.resize(kMostPasses / 2);
    process.stride *= 2;
  }
  pass.info = {};
  pass.trace = {};
  process.kept.push_back(std::move(pass));
  return fresh;
}

CaseResult Pool::pooled(const Passes& passes) {
  if (passes.labels.info.status != Status::ok) {
    CaseResult failed;
    failed.info = passes.labels.info;
    return failed;
  }
  CaseResult row = passes.labels;
  Kept kept;
  std::size_t all = 0;
  for (const auto& [number, process] : passes.processes) {
    all += process.passes;
    for (const auto& pass : process.kept) {
      kept.push_back(&pass);
      row.rounds.insert(row.rounds.end(), pass.rounds.begin(), pass.rounds.end());
    }
  }
  if (kept.size() > 1) pool_figures(kept, row);
  if (kept.size() < all)
    row.info.notes.emplace_back("every pass was validated; the figures are from an even sample of them");
  return row;
}

std::optional<CaseResult> Pool::row(const std::string& id) const {
  const auto found = index_.find(id);
  return found == index_.end() ? std::nullopt : std::optional(pooled(cases_[found->second]));
}

std::vector<CaseResult> Pool::rows() const {
  std::vector<CaseResult> rows;
  rows.reserve(cases_.size());
  for (const auto& passes : cases_) rows.push_back(pooled(passes));
  return rows;
}

}  // namespace xferlab::analysis
