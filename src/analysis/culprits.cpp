#include "analysis/culprits.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <algorithm>
#include <map>
#include <queue>

#include "analysis/suspects.hpp"
#include "base/text.hpp"

namespace xferlab::analysis {
namespace {

/// How the cases on each way did. One with no entry passed, and an empty one says nothing either way.
struct WorstMiss {
  std::string text;
  double share = 1;
};
using Misses = std::map<std::size_t, WorstMiss>;

std::string pci_of(const std::string& device, const MachineRecord& machine) {
  for (const auto* devices : {&machine.gpus, &machine.nics}) {
    for (const auto& fields : *devices) {
      if (field_value(fields, "name") == Value(device)) return to_string(field_value(fields, "pci_address"));
    }
  }
  return {};
}

Finding finding_for(const Suspect& suspect, const Misses& misses, const MachineRecord& machine) {
  std::vector<WorstMiss> own;
  for (const std::size_t way : suspect.ways) {
    if (!misses.at(way).text.empty()) own.push_back(misses.at(way));
  }
  const std::string worst = std::ranges::min(own, {}, &WorstMiss::share).text;
  std::string reason =
      own.size() == 1 ? worst
                      : fmt::format("{} {} miss their expectation; on the worst, {}",
                                    own.size() == 2 ? "both" : fmt::format("all {}", own.size()), suspect.what, worst);
  std::vector<std::string> addresses;
  addresses.reserve(suspect.devices.size());
  for (const auto& device : suspect.devices) addresses.push_back(pci_of(device.name, machine));
  std::erase(addresses, "");
  if (!addresses.empty() && addresses.size() <= 2) reason += fmt::format(" (PCI {})", fmt::join(addresses, " and "));

  // Settings of the whole machine act on PCIe.
  const bool is_on_pcie =
      suspect.kind == Suspect::Kind::host_link || suspect.kind >= Suspect::Kind::pcie_switch ||
      std::ranges::any_of(suspect.devices, [](const Component& one) { return one.kind != ComponentKind::gpu; });
  for (const Diagnosis& diagnosis : machine.diagnoses) {
    const bool bears = std::ranges::any_of(suspect.devices, [&diagnosis](const Component& one) {
      return std::ranges::count(diagnosis.devices, one.name) != 0;
    });
    if (bears || (diagnosis.devices.empty() ? is_on_pcie : suspect.kind == Suspect::Kind::everything))
      reason += ". The doctor says: " + diagnosis.text();
  }
  return {suspect.name, reason};
}

/// Again and again, takes the suspect that explains most of the misses that are left, and none of whose ways passed.
void add_culprits(const std::vector<Suspect>& suspects, const Misses& misses, const MachineRecord& machine,
                  std::vector<Finding>& findings) {
  std::set<std::size_t> left;
  for (const auto& [way, miss] : misses) {
    if (!miss.text.empty()) left.insert(way);
  }
  const auto gain_of = [&left](const Suspect& one) {
    return std::ranges::count_if(one.ways, [&left](std::size_t way) { return left.contains(way); });
  };
  std::priority_queue<std::pair<std::ptrdiff_t, std::ptrdiff_t>>
      best;  // the gain when last counted, and minus the index
  for (std::size_t i = 0; i < suspects.size(); ++i) {
    if (std::ranges::all_of(suspects[i].ways, [&misses](std::size_t way) { return misses.contains(way); }))
      best.emplace(gain_of(suspects[i]), -static_cast<std::ptrdiff_t>(i));
  }
  std::set<std::string> named;
  while (!left.empty()) {
    const auto [gain, place] = best.top();
    best.pop();
    const Suspect& suspect = suspects[static_cast<std::size_t>(-place)];
    if (gain_of(suspect) != gain) {
      best.emplace(gain_of(suspect), place);
      continue;
    }
    for (const std::size_t way : suspect.ways) left.erase(way);
    if (named.insert(suspect.name).second) findings.push_back(finding_for(suspect, misses, machine));
  }
}

}  // namespace

std::optional<Way> link_of(const CaseInfo& info) {
  const auto way = info.traits.way();
  if (!way || info.moved_bytes != info.size_bytes) return std::nullopt;
  return Way{way->from.any_memory(), way->to.any_memory()};
}

std::vector<Finding> find_culprits(std::span<const JudgedCase> cases, const MachineRecord& machine) {
  std::map<Way, std::size_t> numbers;
  std::vector<MeasuredWay> ways;
  Misses wrong;
  Misses slow;
  std::vector<Finding> findings;
  std::vector<Finding> others;
  std::set<std::string> told;
  for (const auto& [info, misses, about_link, is_known, share] : cases) {
    const bool is_wrong = info->status == Status::invalid;
    if (const auto link = link_of(*info); link && about_link) {
      const auto [entry, fresh] = numbers.try_emplace(*link, ways.size());
      if (fresh) ways.push_back({*link, info->ceiling.route});
      if (misses.empty()) continue;
      WorstMiss& miss = (is_wrong ? wrong : slow)[entry->second];
      if (miss.text.empty() || share < miss.share)
        miss = {fmt::format("at {}, {}", format_size(info->size_bytes), misses), share};
      slow.try_emplace(entry->second);
    } else if (!misses.empty() && (about_link || told.insert(misses).second)) {
      (is_wrong ? findings : others).push_back({info->id, misses});
    }
  }
  const std::vector<Suspect> suspects = slow.empty() ? std::vector<Suspect>{} : suspects_of(ways);
  add_culprits(suspects, wrong, machine, findings);
  add_culprits(suspects, slow, machine, findings);
  findings.insert(findings.end(), others.begin(), others.end());
  return findings;
}

}  // namespace xferlab::analysis
