#pragma once

#include <functional>

#include "model/node.hpp"
#include "model/simulation.hpp"
#include "parser/source.hpp"

namespace xferlab {

struct MachineFile {
  Board base{};
  Simulation simulation;
  std::vector<Cost> given_costs = {};  // by its `model`
  std::size_t nodes = 1;
  std::optional<Node> topology = {};  // the name of a dump
  std::vector<PartChange> parts = {};
  // It keeps only the first so many.
  std::optional<std::size_t> gpus = {};
  std::optional<std::size_t> hosts = {};
  std::optional<std::size_t> nics = {};
};

/// `model_of` gives the model that the file's `model` key amends. Without a `seed`, every process draws its own.
MachineFile read_machine_file(const Source& source, const std::function<Simulation(Board)>& model_of);

}  // namespace xferlab
