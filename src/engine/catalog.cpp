#include "engine/catalog.hpp"

#include "model/text.hpp"

namespace xferlab {
namespace {

struct Catalog {
  Catalog() {
    for (const auto make :
         {sdma_spec, dma_spec, kernel_spec, tdm_spec, cpu_spec, nic_spec, mpi_spec, nccl_spec, file_spec})
      add(make());
  }

  EngineKind add(std::unique_ptr<EngineSpec> spec) {
    spec->number = specs.size() + 1;
    return kinds.emplace_back(*specs.emplace_back(std::move(spec)));
  }

  std::vector<std::unique_ptr<EngineSpec>> specs;
  std::vector<EngineKind> kinds;
};

Catalog& catalog() {
  static Catalog all;
  return all;
}

}  // namespace

const std::vector<EngineKind>& all_engines() { return catalog().kinds; }

EngineKind register_engine(std::unique_ptr<EngineSpec> spec) { return catalog().add(std::move(spec)); }

EngineKind engine_named(std::string_view name) {
  const auto found = std::ranges::find_if(all_engines(), [word = folded(name)](EngineKind one) {
    return one->name == word || std::ranges::count(one->spellings, word) != 0;
  });
  return found == all_engines().end() ? EngineKind() : *found;
}

EngineKind engine_with(bool EngineTraits::* trait) {
  return *std::ranges::find_if(all_engines(), [trait](EngineKind one) { return one.operator->()->*trait; });
}

Engines offer_engines(Topology& topology, const Drivers& drivers) {
  Engines engines;
  for (const EngineKind engine : all_engines()) {
    try {
      if (!topology.offers(engine)) engines.emplace(engine, engine->offer(topology, drivers));
    } catch (const RunError& error) {
      topology.missing_engines.try_emplace(engine, error.what());
    }
  }
  return engines;
}

}  // namespace xferlab
