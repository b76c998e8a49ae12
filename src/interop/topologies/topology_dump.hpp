#pragma once

#include "model/limits.hpp"
#include "model/topology.hpp"
#include "parser/documents/source.hpp"

namespace xferlab::interop {

/// The shape of a machine, from nvidia-smi, rocm-smi or amd-smi, or from NCCL's or RCCL's XML. Throws InputError.
///
/// It has no models, engines or memory. A GPU has a link to every other that it may reach: `direct` where the dump does
/// not say what joins them. Peers over an NVSwitch, and relayed ones, have no lanes of their own. A GPU has a link to
/// its host only if that is NVLink-C2C. Doubts go to `warnings`.
Topology read_topology_dump(const parser::Source& source);

}  // namespace xferlab::interop
