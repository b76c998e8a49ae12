#pragma once

#include "model/topology.hpp"
#include "parser/machine_file.hpp"

namespace xferlab {

/// The hardware that a machine file describes. Throws InputError.
Topology described_machine(const MachineFile& file);
/// A saved copy of the KFD topology.
Topology saved_kfd_machine(const std::filesystem::path& folder);

}  // namespace xferlab
