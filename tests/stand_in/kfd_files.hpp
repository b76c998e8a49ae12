#pragma once

#include "stand_in/kernel.hpp"
#include "support/testing.hpp"

namespace stand_in {

/// What sysfs says of the stand-in's GPUs. It has one more, first, that this process may not use.
inline void write_kfd_files(xferlab::testing::Scratch& root, unsigned device_id = 0) {
  const std::string nodes = "sys/class/kfd/kfd/topology/nodes/";
  root.write("dev/kfd", "");
  root.write(nodes + "0/properties", "cpu_cores_count 8\nsimd_count 0\n");
  for (unsigned own = 0; own <= kGpus; ++own) {
    const std::string node = nodes + std::to_string(own + 1);
    root.write(node + "/properties",
               fmt::format("simd_count 1216\ngfx_target_version 90402\nlocation_id {}\ndrm_render_minor {}\n"
                           "num_sdma_engines 2\nnum_sdma_xgmi_engines 6\nnum_sdma_queues_per_engine 8\n"
                           "device_id {}\n",
                           own << 8U, 128 + own, device_id));
    for (unsigned peer = 0; peer <= kGpus; ++peer) {
      root.write(fmt::format("{}/io_links/{}/properties", node, peer),
                 peer == own ? "type 2\nnode_to 0\nrecommended_sdma_engine_id_mask 3\n"
                             : fmt::format("type 11\nnode_to {}\nrecommended_sdma_engine_id_mask {}\n", peer + 1,
                                           1U << (7 - peer)));
    }
  }
}

}  // namespace stand_in
