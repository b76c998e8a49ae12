#pragma once

#include "model/topology.hpp"
#include "parser/machine_file.hpp"

namespace xferlab::machine {

/// The hardware that a machine file describes. Throws InputError.
Topology described_machine(const parser::MachineFile& file);
/// A saved copy of the KFD topology.
Topology saved_kfd_machine(const std::filesystem::path& folder);

}  // namespace xferlab::machine
