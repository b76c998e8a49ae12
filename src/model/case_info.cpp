#include "model/case_info.hpp"

namespace xferlab {

Component component_of(const Place& place) {
  using enum ComponentKind;
  if (place.nic) return {to_string(place), nic};
  if (place.device.is_disk()) return {to_string(place), other};
  return {to_string(place), place.device.is_gpu() ? gpu : host};
}

std::string to_string(const RouteHop& hop) { return hop.from.name + (hop.to ? " -> " + hop.to->name : " " + hop.unit); }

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
