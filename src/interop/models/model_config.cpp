#include "interop/models/model_config.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "parser/documents/values.hpp"
#include "parser/documents/words.hpp"

namespace xferlab::interop {
namespace {

/// Parts of the names of keys that may bear on the cache.
constexpr auto kCacheStems =
    "kv key_value cache layer block head attn attention window slid swa chunk local global index compress sparse "
    "share cross encoder_decoder use_cla cla_ mla latent query qk_ hybrid mamba ssm linear recurren loop";

/// Words that put such a key elsewhere: in the arithmetic, the feed-forward layers, the recurrent state, the drafts,
/// the vocabulary or another modality.
constexpr auto kOtherWords =
    "bias dropout pdrop layerdrop drop norm layernorm eps epsilon rope rotary scale scaling scalar multiplier "
    "multipliers softmax softcapping clip gate temperature tuning impl implementation init "
    "expert experts moe mlp ffn ff intermediate dense activation lm mtp nextn token vocab image video vision audio";

/// Whole names of the same kind.
constexpr auto kOtherKeys =
    "use_cache use_flash_attn parallel_attn parallel_block use_parallel_block parallel_attention output_attentions "
    "decoder_sparse_step "
    "ignore_index q_lora_rank reorder_and_upcast_attn num_ln_in_parallel_attn hidden_size_per_layer_input "
    "chunk_size_feed_forward";

bool may_bear_on_cache(const std::string& key) {
  const auto is_part = [&key](std::string_view stem) { return key.find(stem) != std::string::npos; };
  const auto is_other = [](const std::string& word) { return parser::is_among(word, kOtherWords); };
  return !key.starts_with('_') && !parser::is_among(key, kOtherKeys) &&
         std::ranges::any_of(split(kCacheStems, ' '), is_part) &&
         std::ranges::none_of(parser::lower_words(key), is_other);
}

bool is_switched_on(const Node& value) {
  return value.is_scalar() ? !parser::is_among(folded(value.text), "0 0.0 false") : !value.items.empty();
}

}  // namespace

void refuse_cache(const SourceLocation& where, const std::string& cause) {
  throw InputError(where, cause +
                              "; give the cache by hand, with the bytes of a token in one layer on one rank, as in "
                              "kv_cache: {config: {cache_layers: [{count: 8, token_bytes: 4096}, "
                              "{count: 24, token_bytes: 2048, window: 512}]}}");
}

ModelConfig::ModelConfig(const Node& map) : map_(&map), asked_(map.keys.size()) {
  if (!map.is_map()) throw InputError(map.where, "a model's config must be a map of keys and values");
  for (const Node& key : map.keys) keys_.push_back(folded(key.text));
}

const Node* ModelConfig::find(std::string_view names) {
  const Node* found = nullptr;
  for (const std::string_view name : split(names, ' ')) {
    const auto at = std::ranges::find(keys_, name);
    if (at == keys_.end()) continue;
    const auto i = static_cast<std::size_t>(at - keys_.begin());
    if (std::find(at + 1, keys_.end(), name) != keys_.end())
      throw InputError(map_->keys[i].where, fmt::format("duplicate key '{}'", name));
    asked_[i] = true;
    if (found == nullptr && !map_->items[i].is_null()) found = &map_->items[i];
  }
  return found;
}

const Node& ModelConfig::need(std::string_view names) {
  if (const Node* value = find(names)) return *value;
  reject_missing(split(names, ' ').front());
}

std::optional<std::size_t> ModelConfig::count(std::string_view names, std::size_t least, std::size_t most) {
  const Node* value = find(names);
  return value != nullptr ? std::optional(parser::read_count(*value, least, most)) : std::nullopt;
}

std::size_t ModelConfig::need_count(std::string_view names, std::size_t least, std::size_t most) {
  return parser::read_count(need(names), least, most);
}

std::optional<bool> ModelConfig::flag(std::string_view names) {
  const Node* value = find(names);
  return value != nullptr ? std::optional(parser::read_bool(*value)) : std::nullopt;
}

void ModelConfig::require_present(std::string_view keys) const {
  for (const std::string_view key : split(keys, ' ')) {
    if (!key.empty() && std::ranges::find(keys_, key) == keys_.end()) reject_missing(key);
  }
}

void ModelConfig::finish() const {
  for (std::size_t i = 0; i < keys_.size(); ++i) {
    if (asked_[i] || !is_switched_on(map_->items[i]) || !may_bear_on_cache(keys_[i])) continue;
    refuse_cache(map_->keys[i].where,
                 fmt::format("'{}' may change the cache, and is not understood for this model_type, so remove it "
                             "from a copy only if it does not",
                             map_->keys[i].text));
  }
}

void ModelConfig::reject_missing(std::string_view key) const {
  throw InputError(map_->where, fmt::format("the model's config has no '{}'; if it relies on its class's default, "
                                            "add that to a copy",
                                            key));
}

}  // namespace xferlab::interop
