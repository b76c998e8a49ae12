#include "parser/machine_file.hpp"

#include <fmt/format.h>

#include <random>

#include "parser/document.hpp"
#include "parser/map_reader.hpp"
#include "parser/values.hpp"

namespace xferlab {
namespace {

double read_within(const Node& node, double least, double most) {
  const double value = read_number(node);
  if (value < least || value > most) {
    throw InputError(node.where, fmt::format("{} is out of range; expected {} to {}", node.text, least, most));
  }
  return value;
}

Noise read_noise(const Node& node) {
  MapReader map(node, "'noise'");
  const auto level = [&map](const char* key) {
    const Node* value = map.find(key);
    return value != nullptr ? read_within(*value, 0, 1) : 0;
  };
  const Noise noise{level("sample"), level("round"), level("process")};
  map.finish();
  return noise;
}

Fault read_fault(const Node& node) {
  MapReader map(node, "a fault");
  Fault fault;
  fault.where = node.where;
  if (const Node* from = map.find("from")) fault.from = read_device(*from);
  if (const Node* to = map.find("to")) fault.to = read_device(*to);
  if (const Node* after = map.find("after")) fault.after = read_count(*after, 0);
  if (const Node* after = map.find("after_rounds")) fault.after_rounds = read_count(*after, 0);
  const Node* factor = map.find("factor");
  fault.kind = read_keyword<FaultKind>(map.need("kind"), "kind of fault");
  map.finish();
  if (fault.kind == FaultKind::slow) {
    fault.factor = read_within(map.need("factor"), 1e-6, 1);
    if (fault.from && fault.from == fault.to)
      throw InputError(node.where, "a slow link joins two devices; for slow memory, set hbm_gb_per_s in 'model'");
  } else if (factor != nullptr) {
    throw InputError(factor->where, "only a slow link has a 'factor'");
  }
  return fault;
}

void amend_costs(const Node& node, Costs& costs) {
  MapReader map(node, "'model'");
  for (const auto& [name, member] : kCostNames) {
    const bool is_time = std::string_view(name).ends_with("_us");
    if (const Node* value = map.find(name)) costs.*member = read_within(*value, is_time ? 0 : 1e-3, 1e6);
  }
  map.finish();
}

}  // namespace

MachineFile read_machine_file(const Source& source, const std::function<Costs(Board)>& costs_of) {
  const Node root = parse_document(source);
  MapReader map(root, "a machine file");
  if (const Node* version = map.find("version")) read_version(*version);
  MachineFile file;
  file.base = read_keyword<Board>(map.need("base"), "simulated machine");
  Simulation& simulation = file.simulation;
  simulation.costs = costs_of(file.base);
  const auto given = [&map](const char* key) {
    const Node* node = map.find(key);
    return node != nullptr && !node->is_null() ? node : nullptr;
  };
  if (const Node* nodes = given("nodes")) file.nodes = read_count(*nodes, 1, limits::kNodes);
  if (const Node* model = given("model")) amend_costs(*model, simulation.costs);
  if (const Node* noise = given("noise")) simulation.noise = read_noise(*noise);
  if (const Node* limit = given("real_bytes")) simulation.real_bytes_limit = read_bytes(*limit);
  const Node* seed = given("seed");
  constexpr std::size_t kLargestSeed = std::size_t{1} << 53U;
  simulation.seed = seed != nullptr ? read_count(*seed, 0, kLargestSeed) : std::random_device{}();
  if (const Node* faults = given("faults")) {
    for (const auto& item : read_list(*faults)) simulation.faults.push_back(read_fault(item));
  }
  map.finish();
  return file;
}

}  // namespace xferlab
