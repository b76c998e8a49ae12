#pragma once

#include <optional>
#include <string>

#include "base/error.hpp"

namespace xferlab {

/// What healthy hardware attains, in GB/s. 0 is unknown.
struct Rates {
  double xgmi_gb_per_s = 0;         // one direction of one link, alone
  double xgmi_duplex_gb_per_s = 0;  // each direction, with both busy
  double nvlink_gb_per_s = 0;
  double nvlink_duplex_gb_per_s = 0;
  double pcie_gb_per_s = 0;  // a GPU's host link
  double pcie_duplex_gb_per_s = 0;
  double pcie_upload_share = 1;  // of that, towards the GPU
  double hbm_gb_per_s = 0;       // reads and writes together
  double engine_gb_per_s = 0;    // one SDMA engine
  double host_memory_gb_per_s = 0;
  double socket_gb_per_s = 0;  // between two hosts
  double socket_duplex_gb_per_s = 0;
};

/// An entry of a machine file's `parts`.
struct PartChange {
  std::string name;
  std::optional<double> gb_per_s;  // none: the part is removed
  SourceLocation where;
};

}  // namespace xferlab
