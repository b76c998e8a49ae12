#include "analysis/culprits.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

namespace xferlab {
namespace {

using Links = std::map<Way, std::string>;  // each measured link, with its first miss if it has one

bool is_host(const Place& place) { return !place.nic && place.device.is_host(); }

std::string pci_of(const Place& place, const MachineRecord& machine) {
  const Value name = to_string(place);
  for (const auto* devices : {&machine.gpus, &machine.nics}) {
    for (const auto& fields : *devices) {
      if (field_value(fields, "name") == name) return to_string(field_value(fields, "pci_address"));
    }
  }
  return {};
}

std::string with_pci(const std::string& text, const std::string& addresses) {
  return addresses.empty() ? text : fmt::format("{} (PCI {})", text, addresses);
}

struct Tally {
  std::size_t links = 0;
  std::size_t missed = 0;
  std::string example;

  [[nodiscard]] bool all_miss() const { return links >= 2 && missed == links; }
};

std::map<Place, std::string> bad_devices(const Links& links) {
  std::map<Place, std::pair<Tally, Tally>> tallies;  // outgoing and incoming
  bool any_good = false;
  for (const auto& [way, miss] : links) {
    if (way.from == way.to || is_host(way.from) || is_host(way.to)) continue;
    any_good = any_good || miss.empty();
    for (Tally* tally : {&tallies[way.from].first, &tallies[way.to].second}) {
      ++tally->links;
      tally->missed += miss.empty() ? 0U : 1U;
      if (tally->example.empty()) tally->example = miss;
    }
  }
  std::map<Place, std::string> bad;
  for (const auto& [gpu, both] : tallies) {
    const auto& [out, in] = both;
    if (!out.all_miss() && !in.all_miss()) continue;
    const Tally& worst = out.all_miss() ? out : in;
    const std::string which = out.all_miss() && in.all_miss() ? fmt::format("{} of its links", out.links + in.links)
                                                              : fmt::format("{} of its {} links", worst.links,
                                                                            out.all_miss() ? "outgoing" : "incoming");
    bad[gpu] = fmt::format("all {} miss their expectation{}; on the first, {}", which,
                           any_good ? "" : ", as all others do", worst.example);
  }
  return bad;
}

}  // namespace

std::optional<Way> link_of(const CaseInfo& info) {
  const auto& way = info.traits.way;
  if (!way || info.moved_bytes != info.size_bytes) return std::nullopt;
  return Way{way->from.any_memory(), way->to.any_memory()};
}

std::string to_string(const Way& way) { return to_string(way.from) + " -> " + to_string(way.to); }

std::vector<Finding> find_culprits(std::span<const JudgedCase> cases, const MachineRecord& machine) {
  Links links;
  std::vector<Finding> others;
  std::set<std::string> told;
  for (const auto& judged : cases) {
    if (const auto link = link_of(*judged.info); link && judged.about_link) {
      std::string& miss = links[*link];
      if (miss.empty() && !judged.misses.empty())
        miss = fmt::format("at {}, {}", format_size(judged.info->size_bytes), judged.misses);
    } else if (!judged.misses.empty() && (judged.about_link || told.insert(judged.misses).second)) {
      others.push_back({judged.info->id, judged.misses});
    }
  }
  std::vector<Finding> findings;
  const auto gpus = bad_devices(links);
  findings.reserve(gpus.size());
  for (const auto& [gpu, text] : gpus) findings.push_back({to_string(gpu), with_pci(text, pci_of(gpu, machine))});
  for (const auto& [way, miss] : links) {
    if (miss.empty() || gpus.contains(way.from) || gpus.contains(way.to)) continue;
    std::string addresses = pci_of(way.from, machine);
    if (const std::string to = pci_of(way.to, machine); !to.empty() && to != addresses)
      addresses += (addresses.empty() ? "" : " and ") + to;
    findings.push_back({to_string(way), with_pci(miss, addresses)});
  }
  findings.insert(findings.end(), others.begin(), others.end());
  return findings;
}

}  // namespace xferlab
