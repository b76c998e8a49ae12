#pragma once

#include <memory>
#include <string>

#include "engine/machine.hpp"

namespace xferlab {

/// What `--machine` names.
std::unique_ptr<Machine> open_machine(const std::string& name, std::size_t node = 0);

}  // namespace xferlab
