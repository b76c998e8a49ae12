#include "model/case_info.hpp"

namespace xferlab {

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
