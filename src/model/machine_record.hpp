#pragma once

#include "model/topology.hpp"

namespace xferlab {

/// What results say of the machine that they are from.
struct MachineRecord {
  std::string name;
  bool simulated = false;
  std::vector<std::vector<Field>> gpus;
  std::vector<std::vector<Field>> hosts;
  std::vector<Field> environment;
  std::vector<std::vector<Field>> nics = {};
  std::vector<std::vector<Field>> nodes = {};  // of a cluster: each one's name and environment
};

MachineRecord record_machine(const Topology& topology);
/// Makes one machine the next node of a cluster, and puts that node before its devices' names.
void add_node(MachineRecord& cluster, const MachineRecord& machine);

}  // namespace xferlab
