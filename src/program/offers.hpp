#pragma once

#include <map>
#include "model/engine_spec.hpp"

namespace xferlab {

/// What a machine's engines can do under one case's settings.
class Offers {
 public:
  Offers(const Topology& machine, const Settings& of_case) : topology(machine), settings(of_case) {}

  /// The device must have the engine.
  const Capabilities& of(Device device, EngineKind engine) {
    const auto [entry, fresh] = known_.try_emplace({device, engine});
    if (fresh) engine->adjust(entry->second = topology.engines_of(device).at(engine), settings);
    return entry->second;
  }

  const Topology& topology;
  const Settings& settings;

 private:
  std::map<std::pair<Device, EngineKind>, Capabilities> known_;
};

}  // namespace xferlab
