#include "interop/models/attention.hpp"

#include <fmt/format.h>

#include "interop/models/model_families.hpp"
#include "parser/documents/map_reader.hpp"
#include "parser/documents/values.hpp"
#include "parser/documents/words.hpp"

namespace xferlab::interop {
namespace {

constexpr std::size_t kMostLayers = 4096;
constexpr auto kQueryHeads = "num_attention_heads n_head n_heads";
constexpr auto kKvHeads = "num_key_value_heads num_kv_heads n_head_kv multi_query_group_num num_query_groups";
constexpr auto kHeadLength = "head_dim attention_head_dim kv_channels";
constexpr auto kLayerCount = "num_hidden_layers n_layer n_layers num_layers";
constexpr auto kLayerList = "layer_types layers_block_type";

std::vector<LayerCache> given_caches(const Node& list) {
  std::vector<LayerCache> caches;
  for (const Node& item : parser::read_list(list)) {
    parser::MapReader map(item, "an item of 'cache_layers'");
    const Node* window = map.find("window");
    const Node& bytes = map.need("token_bytes");
    const std::size_t count = parser::read_count(map.need("count"), 1, kMostLayers - caches.size());
    map.finish();
    if (parser::read_bytes(bytes) == 0) throw InputError(bytes.where, "leave out layers that keep nothing");
    caches.insert(caches.end(), count,
                  {CacheContent::given_bytes, parser::read_bytes(bytes), 1,
                   window != nullptr ? std::optional(parser::read_count(*window, 1)) : std::nullopt});
  }
  return caches;
}

std::size_t kv_heads(ModelConfig& config) {
  auto heads = config.count(kKvHeads);
  if (const Node* nested = config.find("attn_config")) {
    ModelConfig attention(*nested);
    const Node* type = attention.find("attn_type");
    if (type == nullptr || type->text != "multihead_attention") heads = attention.need_count("kv_n_heads");
    attention.finish();
  }
  const bool is_grouped = config.flag("multi_query_attention") != false;
  if (config.flag("multi_query") == true && config.flag("new_decoder_architecture") != true) return 1;
  return heads && is_grouped ? *heads : config.need_count(kQueryHeads);
}

std::size_t head_length(ModelConfig& config) {
  if (const auto given = config.count(kHeadLength)) return *given;
  const std::size_t heads = config.need_count(kQueryHeads);
  const std::size_t hidden = config.need_count("hidden_size n_embd n_embed d_model");
  if (hidden % heads == 0) return hidden / heads;
  throw InputError(config.where(), fmt::format("the model's config has no 'head_dim', and its {} heads do not divide "
                                               "its hidden size of {}",
                                               heads, hidden));
}

/// The cache of a layer, as the keys that all families share give it.
LayerCache common_shape(ModelConfig& config, const ModelFamily& family) {
  config.accept(kQueryHeads);
  const bool may_be_latent = family.types.empty() || parser::is_among("kv_lora_rank", family.needs);
  if (const auto rank = may_be_latent ? config.count("kv_lora_rank") : std::nullopt) {
    for (const char* keys : {kKvHeads, kHeadLength, "qk_head_dim qk_nope_head_dim v_head_dim"}) config.accept(keys);
    return {CacheContent::latent, *rank + config.need_count("qk_rope_head_dim", 0)};
  }
  const std::size_t key = head_length(config);
  return {CacheContent::heads, key + config.count("v_head_dim").value_or(key), kv_heads(config), std::nullopt, key};
}

LayerKind read_layer_kind(const Node& item) {
  using enum LayerKind;
  constexpr auto kNames =
      std::to_array<std::pair<LayerKind, std::string_view>>({{full, "full_attention attention"},
                                                             {sliding, "sliding_attention"},
                                                             {chunked, "chunked_attention"},
                                                             {indexed, "deepseek_sparse_attention minimax_m3_sparse"},
                                                             {recurrent, "linear_attention mamba conv"},
                                                             {none, "moe mlp"}});
  for (const auto& [kind, names] : kNames) {
    if (parser::is_among(folded(parser::read_text(item, "the type of a layer")), names)) return kind;
  }
  refuse_cache(item.where, fmt::format("a layer of type '{}' is not understood", item.text));
}

LayerKinds layer_kinds(ModelConfig& config, const ModelFamily& family) {
  const Node* list = config.find(kLayerList);
  const Node* pattern = list == nullptr ? ModelConfig(config).find("hybrid_override_pattern") : nullptr;
  // A list or a pattern with an item for each layer may stand for their count.
  std::size_t count = list != nullptr ? list->items.size() : 0;
  if (pattern != nullptr) count = pattern->text.size();
  if (count == 0 || count > kMostLayers || config.find(kLayerCount) != nullptr)
    count = config.need_count(kLayerCount, 1, kMostLayers);
  if (list == nullptr) return family.kinds(config, count);
  // The list wins over the rules from which it is made.
  config.accept(
      "attention_chunk_size attn_type_list full_attention_interval full_attn_idxs hybrid_layer_pattern "
      "hybrid_override_pattern linear_attn_config max_window_layers sliding_window sliding_window_pattern "
      "use_sliding_window");
  LayerKinds kinds;
  for (const Node& item : per_layer(*list, count)) kinds.push_back(read_layer_kind(item));
  return kinds;
}

void add_layers(ModelConfig& config, const ModelFamily& family, Attention& model) {
  using enum LayerKind;
  const LayerKinds kinds = layer_kinds(config, family);
  config.require_present(family.needs);
  const LayerCache shape = common_shape(config, family);
  std::vector<ModelLayer> layers;
  for (const LayerKind kind : kinds) layers.push_back({kind, shape});
  if (family.reshape != nullptr) family.reshape(config, layers);
  for (auto& [kind, cache, index] : layers) {
    if (kind == sliding) cache.window = config.need_count("sliding_window", 1, limits::kCount);
    if (kind == chunked) cache.window = config.need_count("attention_chunk_size", 1, limits::kCount);
    if (kind == indexed && !index) refuse_cache(config.where(), "this model_type is not known to have an indexer");
    if (kind == recurrent || kind == hybrid) ++model.recurrent_layers;
    if (kind != recurrent && kind != none) model.caches.push_back(cache);
    if (index) model.caches.push_back(*index);
  }
  model.draft_layers = config.count("num_nextn_predict_layers mtp_num_hidden_layers num_mtp_modules", 0).value_or(0);
  if (ModelConfig(config).flag("use_sliding_window") == false) config.accept("max_window_layers sliding_window");
  config.accept(family.accepts);
  config.finish();
}

}  // namespace

Attention read_attention(const Node& root) {
  Attention model;
  const Node* type = nullptr;
  // A model that also takes pictures or sound nests its language model.
  for (ModelConfig config(root);;) {
    if (const Node* given = config.find("cache_layers")) {
      model = {};
      model.caches = given_caches(*given);
      break;
    }
    if (const Node* own = config.find("model_type")) type = own;
    if (const Node* dtype = config.find("dtype torch_dtype")) model.dtype = *dtype;
    if (const Node* method = config.find("quantization_config"); method != nullptr && method->is_map()) {
      if (const Node* scheme = ModelConfig(*method).find("kv_cache_scheme kv_cache_quant_algo kv_cache_quant_method"))
        model.quantised = scheme->where;
    }
    if (config.flag("is_encoder_decoder") == true)
      refuse_cache(config.need("is_encoder_decoder").where, "the cache of cross attention depends on the input");
    const Node* inner = config.find("text_config llm_config language_config thinker_config");
    if (inner == nullptr) {
      add_layers(config, family_of_model(type), model);
      break;
    }
    config = ModelConfig(*inner);
  }
  if (model.caches.empty()) throw InputError(root.where, "no layer of this model keeps a cache for each token");
  return model;
}

}  // namespace xferlab::interop
