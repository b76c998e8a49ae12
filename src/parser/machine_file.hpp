#pragma once

#include <functional>

#include "model/simulation.hpp"
#include "parser/source.hpp"

namespace xferlab {

struct MachineFile {
  Board base{};
  Simulation simulation;
  std::size_t nodes = 1;
};

/// `costs_of` gives the model that the file's `model` key amends. Without a `seed`, every process draws its own.
MachineFile read_machine_file(const Source& source, const std::function<Costs(Board)>& costs_of);

}  // namespace xferlab
