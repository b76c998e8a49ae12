#pragma once

#include <string>

#include "base/environment.hpp"

namespace xferlab::executor {

/// Where ROCm keeps the library of this name. That is seldom on the loader's path.
inline std::string rocm_library(const std::string& file) {
  return environment_variable("ROCM_PATH").value_or("/opt/rocm") + "/lib/" + file;
}

}  // namespace xferlab::executor
