#include "cases/case.hpp"

#include <fmt/format.h>
#include "parser/keys.hpp"

namespace xferlab {
namespace {

/// What is moved, as far as no key says it.
std::string subject(const Case& point, Bytes size) {
  std::string text;
  for (const auto& [name, value] : point.bindings) text += fmt::format("/{}={}", name, value);
  if (point.pair) text += fmt::format("/pair={}-{}", point.pair->from, point.pair->to);
  return text + "/size=" + format_size(size);
}

}  // namespace

std::string Case::id(Bytes size) const {
  std::string text = test + (variant.empty() ? "" : "/" + variant) + subject(*this, size);
  for (const Key* key : swept) {
    std::string value = to_string(key->show(settings));
    std::erase(value, ' ');
    std::ranges::replace(value, ',', '+');
    if (key->name != "size") text += fmt::format("/{}={}", key->name, value);
  }
  return text;
}

std::string Case::job() const {
  std::string text =
      fmt::format("{}\n{}", subject(*this, settings.size), std::max<std::size_t>(1, blocks_of(settings).count));
  for (const auto& key : all_keys()) {
    // A schedule with a goal does the job of that pattern.
    if (key.name == "pattern" || key.name == "goal") {
      text += '\n' + name_of(settings.collective());
    } else if (key.tells_jobs_apart()) {
      text += '\n' + to_string(key.show(settings));
    }
  }
  return text;
}

Blocks blocks_of(const Method& method) {
  Blocks blocks = method.blocks;
  for (const EngineKind engine : all_engines()) {
    if (blocks.count == 0) blocks.count = engine->implied_blocks(method);
  }
  return blocks;
}

const Settings& TransferSettings::of(std::size_t entry) {
  const Amendment* own = point_->listed ? point_->listed->own_settings[entry].get() : nullptr;
  if (own == applied_) return settings_;
  applied_ = own;
  settings_ = point_->settings;
  if (own != nullptr) own->apply(settings_);
  blocks_ = blocks_of(settings_);
  return settings_;
}

}  // namespace xferlab
