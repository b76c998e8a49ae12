#include "analysis/pairing.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>
#include "parser/keys.hpp"
#include "planner/cases/job_key.hpp"

namespace xferlab::analysis {
namespace {

using Cases = std::span<const CaseInfo* const>;
using Varied = std::map<std::string, std::set<std::string>>;  // the settings that each test varies

/// What two sides may be compared in: all but the work, and how often and how strictly it is measured.
bool is_method(std::string_view column) {
  const Key* key = parser::key_of_column(column);
  return key != nullptr && !key->tells_apart(Sameness::work) &&
         (key->role != Role::measurement || key->given || column == "phases");
}

Varied varied_settings(Cases cases) {
  std::map<std::string, std::vector<Field>> first;
  Varied varied;
  for (const CaseInfo* info : cases) {
    const auto method = method_of(*info);
    const auto& model = first.try_emplace(info->test, method).first->second;
    for (const auto& field : method) {
      if (field_value(model, field.name) != field.value) varied[info->test].insert(field.name);
    }
  }
  return varied;
}

class Matcher {
 public:
  Matcher(Cases a, Cases b) : a_(a), b_(b), partner_(a.size()), taken_(b.size()) {}

  /// Pairs the free rows whose key is unique on both sides.
  template <class KeyOf>
  void match(const KeyOf& key_of) {
    std::map<std::string, std::pair<std::vector<std::size_t>, std::vector<std::size_t>>> groups;
    for (std::size_t i = 0; i < a_.size(); ++i) {
      if (!partner_[i]) groups[partner_key(*a_[i]) + key_of(*a_[i])].first.push_back(i);
    }
    for (std::size_t i = 0; i < b_.size(); ++i) {
      if (!taken_[i]) groups[partner_key(*b_[i]) + key_of(*b_[i])].second.push_back(i);
    }
    for (const auto& [key, rows] : groups) {
      if (rows.first.size() != 1 || rows.second.size() != 1) continue;
      partner_[rows.first.front()] = rows.second.front();
      taken_[rows.second.front()] = true;
    }
  }

  [[nodiscard]] std::vector<Pair> pairs() const {
    std::vector<Pair> result;
    result.reserve(a_.size());
    for (std::size_t i = 0; i < a_.size(); ++i) result.push_back({i, partner_[i]});
    for (std::size_t i = 0; i < b_.size(); ++i) {
      if (!taken_[i]) result.push_back({std::nullopt, i});
    }
    return result;
  }

 private:
  Cases a_;
  Cases b_;
  std::vector<std::optional<std::size_t>> partner_;
  std::vector<bool> taken_;
};

}  // namespace

std::string traffic_key(const CaseInfo& info) {
  return fmt::format("{}\n{}\n{}\n{}\n{}\n", info.from, info.to, info.ranks.value_or(0), info.size_bytes,
                     info.moved_bytes);
}

std::string partner_key(const CaseInfo& info) {
  // What a collective moves on its way, and where it stages that, is up to its method.
  const Traits& traits = info.traits;
  const bool is_collective = traits.pattern != Pattern::none && traits.pattern != Pattern::random &&
                             !is_pairwise(traits.pattern) && !traits.has_matrix && !traits.placement.empty();
  return planner::job_key(info, Sameness::work) + (is_collective ? "" : traffic_key(info));
}

std::vector<Field> method_of(const CaseInfo& info) {
  std::vector<Field> method{{"executor", info.executor},
                            {"engine", info.engine},
                            {"prelaunch", info.prelaunch},
                            {"multi_signal", info.multi_signal}};
  for (const auto& field : info.settings.all()) {
    if (is_method(field.name)) method.push_back(field);
  }
  if (info.node) method.push_back({"hostname", info.node->hostname});
  return method;
}

std::string method_differences(const CaseInfo& a, const CaseInfo& b) {
  const auto other = method_of(b);
  std::string text;
  for (const auto& [name, value] : method_of(a)) {
    const Value theirs = field_value(other, name);
    if (theirs != value && theirs != Value())
      text += fmt::format("{}{}: {} -> {}", text.empty() ? "" : ", ", name, to_string(value), to_string(theirs));
  }
  return text;
}

std::vector<Pair> pair_cases(Cases a, Cases b) {
  Varied varied = varied_settings(a);
  for (const auto& [test, names] : varied_settings(b)) varied[test].insert(names.begin(), names.end());
  const auto names = [](const CaseInfo& info) { return info.test + '\n' + info.variant + '\n'; };
  const auto method = [](const CaseInfo& info, const std::set<std::string>* only = nullptr) {
    std::string key;
    for (const auto& [name, value] : method_of(info)) {
      if (only == nullptr || only->contains(name)) key += name + '=' + to_string(value) + '\n';
    }
    return key;
  };
  // From the surest match to the loosest.
  Matcher matcher(a, b);
  matcher.match([&](const CaseInfo& info) { return info.id + '\n' + method(info); });
  matcher.match([&](const CaseInfo& info) { return names(info) + method(info); });
  matcher.match([&](const CaseInfo& info) { return names(info) + method(info, &varied[info.test]); });
  matcher.match([&](const CaseInfo& info) { return info.id; });
  matcher.match([&](const CaseInfo& info) { return method(info); });
  matcher.match([&](const CaseInfo& info) { return method(info, &varied[info.test]); });
  return matcher.pairs();
}

}  // namespace xferlab::analysis
