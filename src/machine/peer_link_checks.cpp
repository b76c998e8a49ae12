#include <fmt/format.h>
#include <algorithm>

#include "base/text.hpp"
#include "machine/examination.hpp"

namespace xferlab::machine {
namespace {

/// Many healthy GPUs leave links unused, so only one that has fewer than its like is at fault.
void check_nvlinks(const std::vector<GpuInfo>& gpus, const NvmlLinks& nvml, CheckupNotes& notes) {
  std::vector<std::optional<NvlinkCensus>> all;
  std::map<std::string, NvlinkCensus> fullest;
  for (const auto& info : gpus) {
    const auto& census = all.emplace_back(nvml.nvlinks(info));
    if (census && census->active > fullest[info.model].active) fullest[info.model] = *census;
  }
  for (std::size_t i = 0; i < gpus.size(); ++i) {
    const std::string name = to_string(gpu(i));
    const auto& own = all[i];
    if (!own) {
      notes.unchecked("NVLinks", "NVML is missing, or does not tell", name);
      continue;
    }
    notes.checked(fmt::format("NVLinks, with {} active", own->active), name);
    const NvlinkCensus& best = fullest[gpus[i].model];
    const bool may_lack_bridge = own->active == 0 && best.to_switch == 0;
    if (own->active < best.active && !may_lack_bridge) {
      notes.found(
          {"nvlink",
           {name},
           fmt::format("The GPU has {}, and another of its model has {}", counted(own->active, "active NVLink"),
                       best.active),
           fmt::format("Its NVLinks together carry at most {}% of the other's rate", 100 * own->active / best.active),
           "Look at nvidia-smi nvlink -s, at Xid errors in the kernel's log, and at the fabric manager or the "
           "bridges"});
    } else if (own->inactive != 0 && gpus.size() > 1) {
      notes.found({"nvlink",
                   {name},
                   fmt::format("The GPU leaves {} of its {} inactive", own->inactive,
                               counted(own->active + own->inactive, "NVLink")),
                   own->active == 0 ? "Its peers are reached over PCIe" : "They carry nothing",
                   "Unless the machine is built so, look at the bridges or the fabric manager",
                   false});
    }
  }
}

/// From amdgpu's gpu_metrics, versions 1.7 and 1.8. Its xgmi_error is left alone, since reading that clears it.
std::vector<std::uint16_t> xgmi_states(const std::filesystem::path& device) {
  constexpr std::size_t kFirstWord = 264 / 2;
  constexpr std::size_t kLinks = 8;
  auto words = read_words(device / "gpu_metrics", 2 * (kFirstWord + kLinks));
  if (words.size() < kFirstWord + kLinks || (words[1] != 0x0701 && words[1] != 0x0801)) return {};
  words.erase(words.begin(), words.begin() + kFirstWord);
  // 0 is down and 1 is up. The rest are switched off, or hidden from a guest.
  std::erase_if(words, [](std::uint16_t state) { return state > 1; });
  return words;
}

void check_xgmi(const Patient& patient, CheckupNotes& notes) {
  const PciTree tree(patient.root);
  const auto& gpus = patient.topology.gpus;
  for (std::size_t i = 0; i < gpus.size(); ++i) {
    const std::string name = to_string(gpu(i));
    const auto links = tree.links_to(gpus[i]);
    const auto states = links.empty() ? std::vector<std::uint16_t>() : xgmi_states(links.back().device);
    const bool in_use = std::ranges::count(gpus[i].links, LinkKind::xgmi, &Link::kind) != 0;
    if (states.empty()) {
      if (in_use)
        notes.unchecked("the state of xGMI links", "gpu_metrics does not give it in a version that is known", name);
      continue;
    }
    notes.checked("the state of xGMI links", name);
    if (const auto down = std::ranges::count(states, 0); down != 0)
      notes.found({"xgmi",
                   {name},
                   fmt::format("The GPU has {} of its {} down", down, counted(states.size(), "xGMI link")),
                   "Transfers to the peers at their far ends are slower, or fail",
                   "Look at amd-smi xgmi and at the kernel's log, and then cycle the machine's power",
                   in_use});
  }
}

}  // namespace

void check_peer_links(const Patient& patient, CheckupNotes& notes) {
  if (patient.nvml != nullptr) {
    check_nvlinks(patient.topology.gpus, *patient.nvml, notes);
    return;
  }
  check_xgmi(patient, notes);
}

}  // namespace xferlab::machine
