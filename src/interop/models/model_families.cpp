#include "interop/models/model_families.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "parser/documents/values.hpp"
#include "parser/documents/words.hpp"

// Each rule restates the model's own code, in transformers or in its repository.

namespace xferlab::interop {
namespace {

using ModelLayers = std::vector<ModelLayer>;

/// The last of every `period` layers is full.
LayerKinds full_every(std::size_t period, LayerKind others, std::size_t layers) {
  LayerKinds kinds(layers, others);
  for (std::size_t i = period; i <= layers; i += period) kinds[i - 1] = LayerKind::full;
  return kinds;
}

LayerKinds kinds_by_flag(const Node& list, LayerKind set, LayerKind clear, std::size_t layers) {
  LayerKinds kinds;
  for (const Node& item : per_layer(list, layers)) kinds.push_back(parser::read_bool(item) ? set : clear);
  return kinds;
}

LayerKinds full_at(const Node& numbers, std::size_t first, std::size_t layers) {
  LayerKinds kinds(layers, LayerKind::recurrent);
  for (const Node& number : parser::read_list(numbers))
    kinds[parser::read_count(number, first, first + layers - 1) - first] = LayerKind::full;
  return kinds;
}

template <LayerKind Kind>
LayerKinds all_alike(ModelConfig& /*config*/, std::size_t layers) {
  LayerKinds kinds(layers, Kind);
  return kinds;
}
constexpr auto kAllFull = all_alike<LayerKind::full>;

bool has_window(ModelConfig& config) { return config.count("sliding_window", 0, limits::kCount).value_or(0) != 0; }

LayerKinds all_sliding(ModelConfig& config, std::size_t layers) {
  LayerKinds kinds(layers, has_window(config) ? LayerKind::sliding : LayerKind::full);
  return kinds;
}

template <std::size_t Period>
LayerKinds sliding_between(ModelConfig& config, std::size_t layers) {
  return full_every(config.count("sliding_window_pattern").value_or(Period), LayerKind::sliding, layers);
}

LayerKinds only_listed(ModelConfig& config, std::size_t /*layers*/) {
  refuse_cache(config.where(), "the model's config has no 'layer_types', which this model_type needs");
}

LayerKinds qwen_kinds(ModelConfig& config, std::size_t layers) {
  config.accept("sliding_window max_window_layers");
  if (config.flag("use_sliding_window") != true) return kAllFull(config, layers);
  config.require_present("sliding_window");
  LayerKinds kinds = all_sliding(config, layers);
  std::fill_n(kinds.begin(), std::min(layers, config.need_count("max_window_layers", 0)), LayerKind::full);
  return kinds;
}

/// These classes disagree on which layers `use_sliding_window` means.
LayerKinds full_unless_sliding(ModelConfig& config, std::size_t layers) {
  config.accept("sliding_window max_window_layers");
  return config.flag("use_sliding_window") == true ? only_listed(config, layers) : kAllFull(config, layers);
}

LayerKinds qwen_next_kinds(ModelConfig& config, std::size_t layers) {
  return full_every(config.count("full_attention_interval").value_or(4), LayerKind::recurrent, layers);
}

LayerKinds untyped_kinds(ModelConfig& config, std::size_t layers) {
  const bool slides = has_window(config) && config.flag("use_sliding_window") != false;
  LayerKinds kinds = full_every(config.count("sliding_window_pattern").value_or(layers + 1),
                                slides ? LayerKind::sliding : LayerKind::full, layers);
  std::fill_n(kinds.begin(), std::min(layers, config.count("max_window_layers", 0).value_or(0)), LayerKind::full);
  const std::size_t interval = config.count("full_attention_interval").value_or(1);
  for (std::size_t i = 0; i < layers; ++i) {
    if ((i + 1) % interval != 0) kinds[i] = LayerKind::recurrent;
  }
  config.accept("use_sliding_window");
  return kinds;
}

/// In spite of its name, `no_rope_layers` marks those that have RoPE, and they are the chunked ones.
LayerKinds llama4_kinds(ModelConfig& config, std::size_t layers) {
  if (config.find("attention_chunk_size") == nullptr) return kAllFull(config, layers);
  if (const Node* marks = config.find("no_rope_layers"); marks != nullptr && !marks->items.empty())
    return kinds_by_flag(*marks, LayerKind::chunked, LayerKind::full, layers);
  return full_every(config.count("no_rope_layer_interval").value_or(4), LayerKind::chunked, layers);
}

LayerKinds nemotron_h_kinds(ModelConfig& config, std::size_t layers) {
  const Node& pattern = config.need("hybrid_override_pattern");
  const std::string& letters = parser::read_text(pattern, "a letter for each layer");
  if (letters.size() != layers || letters.find_first_not_of("M*-E") != std::string::npos)
    refuse_cache(pattern.where, fmt::format("expected one of M, *, - and E for each of the {} layers", layers));
  LayerKinds kinds(layers, LayerKind::none);
  for (std::size_t i = 0; i < layers; ++i) {
    if (letters[i] == 'M') kinds[i] = LayerKind::recurrent;
    if (letters[i] == '*') kinds[i] = LayerKind::full;
  }
  return kinds;
}

LayerKinds jamba_kinds(ModelConfig& config, std::size_t layers) {
  const std::size_t period = config.need_count("attn_layer_period");
  LayerKinds kinds(layers, LayerKind::recurrent);
  for (std::size_t i = config.need_count("attn_layer_offset", 0, period - 1); i < layers; i += period)
    kinds[i] = LayerKind::full;
  return kinds;
}

LayerKinds bamba_kinds(ModelConfig& config, std::size_t layers) {
  return full_at(config.need("attn_layer_indices"), 0, layers);
}

LayerKinds lfm2_kinds(ModelConfig& config, std::size_t layers) {
  return full_at(config.need("full_attn_idxs"), 0, layers);
}

LayerKinds minimax_kinds(ModelConfig& config, std::size_t layers) {
  return kinds_by_flag(config.need("attn_type_list"), LayerKind::full, LayerKind::recurrent, layers);
}

LayerKinds minimax_m2_kinds(ModelConfig& config, std::size_t layers) {
  return config.find("attn_type_list") != nullptr ? minimax_kinds(config, layers) : kAllFull(config, layers);
}

LayerKinds kimi_linear_kinds(ModelConfig& config, std::size_t layers) {
  ModelConfig linear(config.need("linear_attn_config"));
  LayerKinds kinds = full_at(linear.need("full_attn_layers"), 1, layers);
  const Node& others = linear.need("kda_layers");
  if (!std::ranges::equal(kinds, full_at(others, 1, layers), std::not_equal_to()))
    refuse_cache(others.where, "each layer must be in either 'full_attn_layers' or 'kda_layers'");
  return kinds;
}

LayerKinds mimo_kinds(ModelConfig& config, std::size_t layers) {
  return kinds_by_flag(config.need("hybrid_layer_pattern"), LayerKind::sliding, LayerKind::full, layers);
}

LayerKinds minimax_m3_kinds(ModelConfig& config, std::size_t layers) {
  ModelConfig sparse(config.need("sparse_attention_config"));
  if (sparse.flag("use_sparse_attention") == false) return kAllFull(config, layers);
  return kinds_by_flag(sparse.need("sparse_attention_freq"), LayerKind::indexed, LayerKind::full, layers);
}

void mimo_shapes(ModelConfig& config, ModelLayers& layers) {
  const std::size_t key = config.need_count("swa_head_dim head_dim");
  const std::size_t value = config.count("swa_v_head_dim v_head_dim").value_or(key);
  const auto heads = config.count("swa_num_key_value_heads");
  for (ModelLayer& layer : layers) {
    if (layer.kind == LayerKind::sliding)
      layer.cache = {CacheContent::heads, key + value, heads.value_or(2 * layer.cache.heads), std::nullopt, key};
  }
}

void share_last_layers(ModelConfig& config, ModelLayers& layers) {
  const std::size_t shared = config.count("num_kv_shared_layers", 0, layers.size() - 1).value_or(0);
  for (std::size_t i = layers.size() - shared; i < layers.size(); ++i) layers[i].kind = LayerKind::none;
}

/// Where K and V come from one projection, they are still normed and cached apart.
void gemma4_shapes(ModelConfig& config, ModelLayers& layers) {
  if (const Node* both_ways = config.find("use_bidirectional_attention");
      both_ways != nullptr && both_ways->text != "vision")
    refuse_cache(both_ways->where, "a model whose text attends both ways keeps no ordinary cache");
  layers.back().kind = LayerKind::full;
  const auto heads = config.count("num_global_key_value_heads");
  const bool has_own_heads = config.flag("attention_k_eq_v") == true;
  if (const Node* changes = config.find("per_layer_config")) {
    if (!changes->is_map()) throw InputError(changes->where, "expected a map from the numbers of layers to their keys");
    for (std::size_t i = 0; i < changes->keys.size(); ++i) {
      LayerCache& cache = layers[parser::read_count(changes->keys[i], 0, layers.size() - 1)].cache;
      ModelConfig own(changes->items[i]);
      if (const auto length = own.count("head_dim")) cache.set_head_length(*length);
      cache.heads = own.count("num_key_value_heads").value_or(cache.heads);
      own.finish();
    }
  } else {
    for (ModelLayer& layer : layers) {
      if (layer.kind != LayerKind::full) continue;
      layer.cache.set_head_length(config.need_count("global_head_dim"));
      if (has_own_heads && heads) layer.cache.heads = *heads;
    }
  }
  share_last_layers(config, layers);
}

void nemotron_nas_shapes(ModelConfig& config, ModelLayers& layers) {
  const std::size_t queries = config.need_count("num_attention_heads");
  const auto& blocks = per_layer(config.need("block_configs"), layers.size());
  for (std::size_t i = 0; i < layers.size(); ++i) {
    ModelConfig attention(ModelConfig(blocks[i]).need("attention"));
    if (attention.flag("no_op") == true || attention.flag("replace_with_linear") == true) {
      layers[i].kind = LayerKind::none;
      continue;
    }
    layers[i].cache.heads = queries / attention.need_count("n_heads_in_group", 1, queries);
    attention.finish();
  }
}

/// An index key is in FP8 whatever the cache's type, with an FP32 scale for each 128 elements.
void add_deepseek_indexers(ModelConfig& config, ModelLayers& layers) {
  constexpr std::size_t kBlock = 128;
  const std::size_t length = config.need_count("index_head_dim");
  if (length % kBlock != 0)
    refuse_cache(config.need("index_head_dim").where,
                 "an 'index_head_dim' that is no multiple of 128 has no known layout");
  for (ModelLayer& layer : layers) {
    layer.kind = LayerKind::indexed;
    layer.index = {CacheContent::index_bytes, length + length / kBlock * sizeof(float)};
  }
}

/// A shared layer takes an earlier one's choice of tokens, and has no indexer.
void add_glm_indexers(ModelConfig& config, ModelLayers& layers) {
  add_deepseek_indexers(config, layers);
  const Node* types = config.find("indexer_types");
  const std::size_t period = config.count("index_topk_freq").value_or(1);
  const std::size_t offset = config.count("index_skip_topk_offset", 0).value_or(2);
  if (types != nullptr) config.accept("index_topk_pattern");
  for (std::size_t i = 0; i < layers.size(); ++i) {
    const Node* type = types != nullptr ? &per_layer(*types, layers.size())[i] : nullptr;
    if (type != nullptr && !parser::is_among(type->text, "full shared"))
      refuse_cache(type->where, fmt::format("an indexer of type '{}' is not understood", type->text));
    if (type != nullptr ? type->text == "shared" : i >= offset && (i + 1 - offset) % period != 0)
      layers[i] = {LayerKind::full, layers[i].cache};
  }
}

void add_minimax_indexers(ModelConfig& config, ModelLayers& layers) {
  const Node* nested = config.find("sparse_attention_config");
  const Node* keys_only = nested != nullptr ? ModelConfig(*nested).find("sparse_disable_index_value") : nullptr;
  for (std::size_t i = 0; i < layers.size(); ++i) {
    if (layers[i].kind != LayerKind::indexed) continue;
    if (keys_only != nullptr && !parser::read_bool(per_layer(*keys_only, layers.size())[i]))
      refuse_cache(keys_only->where, "an indexer that also keeps values is not understood");
    layers[i].index = {CacheContent::index_key, nested != nullptr ? ModelConfig(*nested).need_count("sparse_index_dim")
                                                                  : config.need_count("index_head_dim")};
  }
}

constexpr auto kNeedsHeads = "num_key_value_heads";
constexpr auto kNeedsShape = "num_key_value_heads head_dim";
constexpr auto kNeedsLatent = "kv_lora_rank";
constexpr auto kMambaKeys =
    "chunk_size mamba_chunk_size mamba_d_conv mamba_d_head mamba_d_ssm mamba_d_state mamba_dt_rank mamba_expand "
    "mamba_head_dim mamba_hidden_act mamba_n_groups mamba_n_heads mamba_num_groups mamba_num_heads "
    "mamba_ssm_cache_dtype "
    "mamba_state_dim ssm_state_size use_mamba_kernels";
constexpr auto kDeepSeekIndexKeys = "index_n_heads index_topk";

constexpr auto kModelFamilies = std::to_array<ModelFamily>({
    {"apertus arcee baichuan bloom chatglm codegen cohere dbrx flex_olmo gpt2 gpt_neox gptj granite granitemoe "
     "granitemoeshared internlm llama mpt nemotron olmo olmo2 olmoe opt persimmon phi qwen",
     "", kAllFull, nullptr, "use_logn_attn"},
    {"falcon gpt_bigcode", "multi_query", kAllFull},
    {"bitnet deepseek ernie4_5_moe exaone glm4_moe glm4v glm4v_moe hunyuan_v1_dense hunyuan_v1_moe internlm2 internlm3 "
     "minicpm qwen3_vl_moe stablelm",
     kNeedsHeads, kAllFull, nullptr, "cla_share_factor"},
    {"ernie4_5 gemma glm glm4 helium hy_v3 qwen3_vl seed_oss solar_open", kNeedsShape, kAllFull},
    {"phi3", "", all_sliding, nullptr, "full_attn_mod"},
    {"minimax_m2", kNeedsShape, minimax_m2_kinds},
    {"mixtral phi4_multimodal phimoe starcoder2", kNeedsHeads, all_sliding},
    {"ministral mistral", "num_key_value_heads sliding_window", all_sliding},
    {"ministral3", kNeedsShape, all_sliding},
    {"mimo qwen2 qwen2_5_omni qwen2_5_vl qwen2_vl", kNeedsHeads, qwen_kinds},
    {"qwen3", kNeedsShape, qwen_kinds},
    {"qwen2_moe qwen3_moe qwen3_omni_moe smollm3", kNeedsHeads, full_unless_sliding},
    {"gemma2 gpt_oss vaultgemma", kNeedsShape, sliding_between<2>, nullptr, "sliding_window_size"},
    {"cohere2 olmo3", "", sliding_between<4>, nullptr, "layer_switch order_of_interleaved_layers"},
    {"gemma3", kNeedsShape, sliding_between<6>},
    {"gemma3n", "num_key_value_heads head_dim num_kv_shared_layers", sliding_between<5>, share_last_layers},
    {"gemma4 gemma4_unified", kNeedsShape, sliding_between<6>, gemma4_shapes, "global_head_dim"},
    {"afmoe cohere2_moe cwm mellum step3p5 step3p7", kNeedsShape, only_listed, nullptr,
     "global_attn_every_n_layers num_sliding_attention_heads"},
    {"exaone4 exaone_moe", kNeedsHeads, only_listed},
    {"llama4", "num_key_value_heads head_dim attention_chunk_size", llama4_kinds},
    {"mimo_v2_flash", kNeedsShape, mimo_kinds, mimo_shapes,
     "attention_chunk_size sliding_window_size swa_num_attention_heads"},
    {"nemotron_nas", "", kAllFull, nemotron_nas_shapes},
    {"qwen3_5 qwen3_5_moe qwen3_next", kNeedsShape, qwen_next_kinds, nullptr,
     "linear_conv_kernel_dim linear_key_head_dim linear_num_key_heads linear_num_value_heads linear_value_head_dim "
     "mamba_ssm_dtype"},
    {"nemotron_h", kNeedsHeads, nemotron_h_kinds, nullptr, kMambaKeys},
    {"jamba", kNeedsHeads, jamba_kinds, nullptr, kMambaKeys},
    {"bamba", kNeedsHeads, bamba_kinds, nullptr, kMambaKeys},
    {"falcon_h1", kNeedsHeads, all_alike<LayerKind::hybrid>, nullptr, kMambaKeys},
    {"granitemoehybrid", "", only_listed, nullptr, kMambaKeys},
    {"lfm2 lfm2_moe", kNeedsHeads, lfm2_kinds, nullptr,
     "block_dim block_multiple_of block_use_swiglu conv_l_cache num_heads"},
    {"minimax minimax_m1 minimax_text_01", kNeedsHeads, minimax_kinds, nullptr,
     "block_size full_attn_alpha_factor full_attn_beta_factor linear_attn_alpha_factor linear_attn_beta_factor"},
    {"minimax_m3 minimax_m3_vl", kNeedsShape, minimax_m3_kinds, add_minimax_indexers,
     "index_block_size index_head_dim index_local_blocks index_n_heads index_topk_blocks"},
    {"axk1 deepseek_v2 deepseek_v3 glm4_moe_lite kimi_k2 youtu", kNeedsLatent, kAllFull},
    {"kimi_linear", kNeedsLatent, kimi_linear_kinds, nullptr,
     "attn_res_block_size linear_conv_kernel_dim linear_head_dim linear_num_heads mla_use_nope"},
    {"deepseek_v32", kNeedsLatent, kAllFull, add_deepseek_indexers, kDeepSeekIndexKeys},
    {"glm_moe_dsa", kNeedsLatent, kAllFull, add_glm_indexers, kDeepSeekIndexKeys},
});

constexpr ModelFamily kUntypedModel{"", "", untyped_kinds};

}  // namespace

const ModelFamily& family_of_model(const Node* model_type) {
  if (model_type == nullptr) return kUntypedModel;
  std::string type = folded(parser::read_text(*model_type, "the type of a model"));
  if (type.ends_with("_text")) type.resize(type.rfind('_'));
  for (const ModelFamily& family : kModelFamilies) {
    if (parser::is_among(type, family.types)) return family;
  }
  refuse_cache(model_type->where,
               fmt::format("the cache of model_type '{}' is not known, so remove that key from a copy "
                           "only if its attention is of the usual kinds",
                           model_type->text));
}

const std::vector<Node>& per_layer(const Node& list, std::size_t layers) {
  if (!list.is_list() || list.items.size() != layers)
    throw InputError(list.where, fmt::format("expected a list with an item for each of the {} layers", layers));
  return list.items;
}

}  // namespace xferlab::interop
