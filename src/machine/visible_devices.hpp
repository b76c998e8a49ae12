#pragma once

#include <functional>
#include "executor/engines/nic/driver.hpp"
#include "machine/kfd_topology.hpp"

namespace xferlab::machine {

/// The value of an environment variable, if it is set.
using Variables = std::function<std::optional<std::string>(const char* name)>;

/// Those GPUs, by their render minors, that HIP would show, and in its order; hsakmt reads none of its variables.
/// Records them in the topology. Throws RunError if they hide every GPU.
std::vector<std::uint64_t> visible_gpus(std::vector<std::uint64_t> minors, const KfdTopology& kfd,
                                        const Variables& variables, Topology& topology);

/// The driver's NICs in the order of the bus, without switches' management ports and those that XFERLAB_NICS leaves
/// out.
std::unique_ptr<executor::NicDriver> visible_nics(std::unique_ptr<executor::NicDriver> driver,
                                                  const std::filesystem::path& root, const Variables& variables,
                                                  Topology& topology);

}  // namespace xferlab::machine
