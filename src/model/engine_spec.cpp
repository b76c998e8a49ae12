#include "model/engine_spec.hpp"

#include <stdexcept>

#include "base/text.hpp"

namespace xferlab {
namespace {

struct EngineRegistry {
  std::vector<std::unique_ptr<EngineSpec>> specs;
  std::vector<EngineKind> kinds;
};

EngineRegistry& engine_registry() {
  static EngineRegistry registry;
  return registry;
}

}  // namespace

std::size_t EngineKind::number() const { return spec_ != nullptr ? spec_->number : 0; }

std::string name_of(EngineKind engine) { return engine ? engine->name : "auto"; }

EngineKind register_engine(std::unique_ptr<EngineSpec> spec) {
  auto& [specs, kinds] = engine_registry();
  spec->number = specs.size() + 1;
  return kinds.emplace_back(*specs.emplace_back(std::move(spec)));
}

const std::vector<EngineKind>& all_engines() {
  const std::vector<EngineKind>& kinds = engine_registry().kinds;
  if (kinds.empty()) throw std::logic_error("no engine has been registered");
  return kinds;
}

EngineKind find_engine(const std::function<bool(EngineKind)>& test) {
  const auto found = std::ranges::find_if(all_engines(), test);
  return found == all_engines().end() ? EngineKind() : *found;
}

EngineKind engine_named(std::string_view name) {
  const std::string word = folded(name);
  return find_engine(
      [&word](EngineKind one) { return one->name == word || std::ranges::count(one->spellings, word) != 0; });
}

EngineKind first_engine_on(RunsOn hardware) {
  return find_engine([hardware](EngineKind one) { return one->runs_on == hardware; });
}

}  // namespace xferlab
