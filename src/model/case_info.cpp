#include "model/case_info.hpp"

#include <algorithm>

#include "model/engine_rules.hpp"

namespace xferlab {

bool CaseFacts::needs_gpu() const {
  const auto has_gpu = [](const PlaceList& places) {
    return std::ranges::any_of(places.all(), &Device::is_gpu, &Place::device);
  };
  if (has_gpu(sources) || has_gpu(destinations) || has_gpu(placement)) return true;
  using enum RunsOn;
  constexpr std::array kOnGpus{compute_units, copy_engines, gpu_runtime, gpu_library};
  return engine && std::ranges::count(kOnGpus, engine->runs_on) != 0;
}

bool CaseFacts::is_copied_by_host() const {
  const auto has_pageable = [](const PlaceList& places) {
    return std::ranges::count(places.all(), MemoryKind::pageable, &Place::memory) != 0;
  };
  return has_pageable(sources) || has_pageable(destinations) || (engine && engine->runs_on == RunsOn::host_threads);
}

Component component_of(const Place& place) {
  using enum ComponentKind;
  if (place.nic) return {to_string(place), nic};
  if (place.device.is_disk()) return {to_string(place), other};
  return {to_string(place), place.device.is_gpu() ? gpu : host};
}

std::string to_string(const RouteHop& hop) { return hop.from.name + (hop.to ? " -> " + hop.to->name : " " + hop.unit); }

bool CaseInfo::is_modelled() const { return std::ranges::none_of(notes, is_gap_in_model, &Note::kind); }

std::vector<Field> CaseInfo::columns() const {
  std::vector<Field> fields = settings.all();
  if (node) fields.insert(fields.end(), {{"node", node->name}, {"hostname", node->hostname}});
  return fields;
}

Value CaseInfo::column(std::string_view name) const {
  if (node && name == "node") return node->name;
  if (node && name == "hostname") return node->hostname;
  return field_value(settings.all(), name);
}

}  // namespace xferlab
