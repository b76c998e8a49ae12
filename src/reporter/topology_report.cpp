#include "reporter/topology_report.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <bit>

#include "reporter/json.hpp"
#include "reporter/rows.hpp"

namespace xferlab {
namespace {

std::vector<EngineKind> all_engines() {
  std::vector<EngineKind> engines;
  for (const auto& keyword : keywords(EngineKind{})) {
    if (keyword.value != EngineKind::automatic) engines.push_back(keyword.value);
  }
  return engines;
}

std::vector<std::string> engine_names(const EngineOffers& offers) {
  std::vector<std::string> names;
  for (const auto& offer : offers) names.push_back(name_of(offer.first));
  return names;
}

std::string listed(const std::vector<std::string>& names) {
  return names.empty() ? "-" : fmt::format("{}", fmt::join(names, " "));
}
std::string free_memory(const std::optional<Bytes>& bytes) { return bytes ? format_rough_size(*bytes) : "unknown"; }

Grid gpu_grid(const Topology& topology) {
  Grid grid = headed_grid({"gpu", "model", "arch", "pci", "near", "free", "engines", "peers"});
  for (std::size_t i = 0; i < topology.gpus.size(); ++i) {
    const GpuInfo& info = topology.gpus[i];
    std::vector<std::string> peers;
    for (const auto& link : info.links) {
      if (link.to.is_gpu()) peers.push_back(std::to_string(link.to.index));
    }
    add_row(grid, {to_string(gpu(i)), info.model, info.arch, info.pci_address,
                   info.nearest_host ? to_string(host(*info.nearest_host)) : "unknown",
                   free_memory(info.available_bytes), listed(engine_names(info.engines)),
                   peers.size() > 1 && peers.size() + 1 == topology.gpus.size() ? "all" : listed(peers)});
  }
  return grid;
}

std::vector<std::size_t> engines_in(std::uint64_t mask) {
  std::vector<std::size_t> engines;
  for (; mask != 0; mask &= mask - 1) engines.push_back(static_cast<std::size_t>(std::countr_zero(mask)));
  return engines;
}

Grid affinity_grid(const Topology& topology) {
  Grid grid = headed_grid({"gpu", "host + xGMI engines", "recommended engines, as peer=ids"});
  for (std::size_t i = 0; i < topology.gpus.size(); ++i) {
    const GpuInfo& info = topology.gpus[i];
    if (!info.engines.contains(EngineKind::sdma)) continue;
    // Neighbours with one answer share an entry, or a partitioned machine would fill the screen.
    std::vector<std::string> entries;
    for (auto first = info.links.begin(); first != info.links.end();) {
      auto last = first;
      while (last + 1 != info.links.end() && last[1].engine_mask == first->engine_mask &&
             last[1].to == Device{last->to.kind, last->to.index + 1})
        ++last;
      const std::string peers = to_string(first->to) + (last == first ? "" : ".." + std::to_string(last->to.index));
      if (first->engine_mask != 0)
        entries.push_back(fmt::format("{}={}", peers, fmt::join(engines_in(first->engine_mask), ",")));
      first = last + 1;
    }
    add_row(grid, {to_string(gpu(i)), fmt::format("{} + {}", info.sdma.host_engines, info.sdma.xgmi_engines),
                   listed(entries)});
  }
  return grid;
}

}  // namespace

Page topology_page(const Topology& topology, const MachineRecord& record) {
  Page page = machine_page(record);
  Grid hosts = headed_grid({"host", "NUMA node", "processors", "free", "engines"});
  for (std::size_t i = 0; i < topology.hosts.size(); ++i) {
    const HostInfo& info = topology.hosts[i];
    add_row(hosts, {to_string(host(i)), std::to_string(info.os_index), std::to_string(info.cores),
                    free_memory(info.available_bytes), listed(engine_names(info.engines))});
  }
  page.sections.push_back({"Hosts", "", {hosts}, {}});
  if (!topology.gpus.empty()) page.sections.push_back({"GPUs", "", {gpu_grid(topology)}, {}});
  if (topology.offers(EngineKind::sdma)) page.sections.push_back({"SDMA", "", {affinity_grid(topology)}, {}});
  if (!topology.unusable_gpus.empty())
    page.sections.push_back({"GPUs", "present but unusable", {}, {topology.unusable_gpus}});
  Grid engines = headed_grid({"engine", "usable", "why not"});
  for (const EngineKind engine : all_engines()) {
    const bool usable = topology.offers(engine);
    add_row(engines, {name_of(engine), usable ? "yes" : "no", usable ? "" : topology.why_missing(engine)});
  }
  page.sections.push_back({"Engines", "", {engines}, {}});
  for (const auto& field : topology.environment) page.footer.push_back(field.name + ": " + to_string(field.value));
  return page;
}

std::string topology_json(const Topology& topology, const MachineRecord& record) {
  Json document = machine_json(record);
  const auto add_common = [](Json& object, const auto& info) {
    object["available_bytes"] = info.available_bytes ? Json(*info.available_bytes) : Json();
    object["engines"] = engine_names(info.engines);
  };
  for (std::size_t i = 0; i < topology.hosts.size(); ++i) add_common(document["hosts"][i], topology.hosts[i]);
  for (std::size_t i = 0; i < topology.gpus.size(); ++i) {
    const GpuInfo& info = topology.gpus[i];
    Json& object = document["gpus"][i];
    add_common(object, info);
    object["nearest_host"] = info.nearest_host ? Json(to_string(host(*info.nearest_host))) : Json();
    object["compute_units"] = info.compute_units;
    add_fields(object, info.details);
    object["links"] = Json::array();
    for (const auto& link : info.links)
      object["links"].push_back({{"to", to_string(link.to)},
                                 {"kind", name_of(link.kind)},
                                 {"recommended_engines", engines_in(link.engine_mask)}});
  }
  document["unusable_gpus"] = topology.unusable_gpus;
  for (const EngineKind engine : all_engines()) {
    const bool usable = topology.offers(engine);
    document["engines"].push_back(
        {{"name", name_of(engine)}, {"usable", usable}, {"reason", usable ? "" : topology.why_missing(engine)}});
  }
  return json_text(document);
}

}  // namespace xferlab
