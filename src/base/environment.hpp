#pragma once

#include <cstdlib>
#include <optional>
#include <string>

namespace xferlab {

inline std::optional<std::string> environment_variable(const std::string& name) {
  const char* value = std::getenv(name.c_str());  // NOLINT(concurrency-mt-unsafe): none is set once threads run
  return value != nullptr ? std::optional<std::string>(value) : std::nullopt;
}

}  // namespace xferlab
