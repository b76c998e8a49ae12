#pragma once

#include "interop/topologies/topology_dump.hpp"

namespace xferlab::interop {

/// What NCCL_TOPO_DUMP_FILE saves, or the bare PCI tree that a cloud gives as NCCL_TOPO_FILE.
Topology read_nccl_xml(const parser::Source& source);

}  // namespace xferlab::interop
