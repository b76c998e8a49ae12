#pragma once

#include <memory>
#include <string>

#include "machine/machine.hpp"
#include "parser/machine_file.hpp"

namespace xferlab::machine {

/// Which of several openings of one simulated machine this is. Each draws its own noise.
struct Instance {
  std::size_t node = 0;
  std::size_t process = 0;
  std::size_t nodes = 1;  // of the job
};

/// What `--machine` names.
std::unique_ptr<Machine> open_machine(const std::string& name, Instance instance = {});

/// What a machine file describes.
std::unique_ptr<Machine> open_machine(const std::shared_ptr<const SourceText>& source, Instance instance = {});
/// `source` is the text that it was read from, which one with faults must have.
std::unique_ptr<Machine> open_machine(parser::MachineFile file, const parser::Source& source = nullptr,
                                      Instance instance = {});

}  // namespace xferlab::machine
