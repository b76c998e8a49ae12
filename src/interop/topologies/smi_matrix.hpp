#pragma once

#include "interop/topologies/topology_dump.hpp"

namespace xferlab {

/// What `nvidia-smi topo -m` prints. It gives no addresses or rates, so PCIe steps have made-up names and no speed.
Topology read_smi_matrix(const Source& source);

}  // namespace xferlab
