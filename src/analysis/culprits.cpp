#include "analysis/culprits.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

namespace xferlab {
namespace {

using Way = std::pair<std::string, std::string>;
using Links = std::map<Way, std::string>;  // each measured link, with its first miss if it has one

std::string device_of(const std::string& place) { return place.substr(0, place.find(':')); }

/// Whether the case measures one link and no more.
bool is_link(const JudgedCase& judged) {
  const CaseInfo& info = *judged.info;
  return judged.about_link && !names_several(info.from + info.to) && info.moved_bytes == info.size_bytes &&
         info.from != "none" && info.to != "none";
}

std::string pci_of(const std::string& device, const MachineRecord& machine) {
  for (const auto* devices : {&machine.gpus, &machine.nics}) {
    for (const auto& fields : *devices) {
      if (to_string(field_value(fields, "name")) == device) return to_string(field_value(fields, "pci_address"));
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

std::map<std::string, std::string> bad_devices(const Links& links) {
  std::map<std::string, std::pair<Tally, Tally>> tallies;  // outgoing and incoming
  bool any_good = false;
  for (const auto& [way, miss] : links) {
    if (way.first == way.second || (way.first + way.second).find("host") != std::string::npos) continue;
    any_good = any_good || miss.empty();
    for (Tally* tally : {&tallies[way.first].first, &tallies[way.second].second}) {
      ++tally->links;
      tally->missed += miss.empty() ? 0U : 1U;
      if (tally->example.empty()) tally->example = miss;
    }
  }
  std::map<std::string, std::string> bad;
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

std::vector<Finding> find_culprits(std::span<const JudgedCase> cases, const MachineRecord& machine) {
  Links links;
  std::vector<Finding> others;
  std::set<std::string> told;
  for (const auto& judged : cases) {
    if (is_link(judged)) {
      std::string& miss = links[{device_of(judged.info->from), device_of(judged.info->to)}];
      if (miss.empty() && !judged.misses.empty())
        miss = fmt::format("at {}, {}", format_size(judged.info->size_bytes), judged.misses);
    } else if (!judged.misses.empty() && (judged.about_link || told.insert(judged.misses).second)) {
      others.push_back({judged.info->id, judged.misses});
    }
  }
  std::vector<Finding> findings;
  const auto gpus = bad_devices(links);
  findings.reserve(gpus.size());
  for (const auto& [gpu, text] : gpus) findings.push_back({gpu, with_pci(text, pci_of(gpu, machine))});
  for (const auto& [way, miss] : links) {
    if (miss.empty() || gpus.contains(way.first) || gpus.contains(way.second)) continue;
    std::string addresses = pci_of(way.first, machine);
    if (const std::string to = pci_of(way.second, machine); !to.empty() && to != addresses)
      addresses += (addresses.empty() ? "" : " and ") + to;
    findings.push_back({way.first + " -> " + way.second, with_pci(miss, addresses)});
  }
  findings.insert(findings.end(), others.begin(), others.end());
  return findings;
}

}  // namespace xferlab
