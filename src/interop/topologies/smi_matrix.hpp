#pragma once

#include "interop/topologies/topology_dump.hpp"

namespace xferlab::interop {

/// What `nvidia-smi topo -m` prints. It gives no addresses or rates, so PCIe steps have made-up names and no speed.
Topology read_smi_matrix(const parser::Source& source);

}  // namespace xferlab::interop
