#include "executor/engines/catalog.hpp"

#include <mutex>

namespace xferlab::executor {
namespace {

std::map<EngineKind, std::unique_ptr<EngineSpec>>& engine_specs() {
  static std::map<EngineKind, std::unique_ptr<EngineSpec>> specs;
  return specs;
}

}  // namespace

EngineKind register_engine(std::unique_ptr<EngineSpec> spec) {
  const EngineKind engine = register_rules(*spec);
  engine_specs()[engine] = std::move(spec);
  return engine;
}

const EngineSpec& spec_of(EngineKind engine) { return *engine_specs().at(engine); }

void register_builtin_engines() {
  static std::once_flag once;
  std::call_once(once, [] {
    for (const auto make :
         {sdma_spec, dma_spec, kernel_spec, tdm_spec, cpu_spec, nic_spec, mpi_spec, nccl_spec, file_spec, staged_spec})
      register_engine(make());
  });
}

Engines offer_engines(Topology& topology, const Drivers& drivers) {
  Engines engines;
  for (const EngineKind engine : all_engines()) {
    try {
      if (const std::string why = drivers.objection ? drivers.objection(engine) : ""; !why.empty()) throw RunError(why);
      if (!topology.offers(engine)) engines.emplace(engine, spec_of(engine).offer(topology, drivers));
    } catch (const RunError& error) {
      topology.missing_engines.try_emplace(engine, error.what());
    }
  }
  return engines;
}

}  // namespace xferlab::executor
