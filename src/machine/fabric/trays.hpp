#pragma once

#include "model/program.hpp"
#include "model/topology.hpp"

namespace xferlab::machine {

/// A transfer needs a way between trays that there is not.
class OtherTray : public Unsupported {
 public:
  explicit OtherTray(const std::string& reason) : Unsupported(reason) {}
};

/// Only NVLink and the network join the trays of an NVLink domain. Throws OtherTray for a transfer that needs
/// another way to a tray's host or NIC.
void require_ways_between_trays(const Program& program, const Topology& topology);

}  // namespace xferlab::machine
