#include "parser/model_config.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "parser/map_reader.hpp"
#include "parser/values.hpp"

namespace xferlab {
namespace {

constexpr std::size_t kMostLayers = 4096;
constexpr std::size_t kMostHeadsOrLength = 1U << 20U;

/// Keys that change a model's cache in ways that are not worked out here.
constexpr std::array kUnknownCacheKeys{"index_head_dim",
                                       "global_head_dim",
                                       "num_global_key_value_heads",
                                       "attention_k_eq_v",
                                       "num_kv_shared_layers",
                                       "swa_head_dim",
                                       "swa_num_key_value_heads",
                                       "compress_ratios",
                                       "cross_attention_layers",
                                       "is_encoder_decoder",
                                       "use_cla",
                                       "block_configs",
                                       "num_key_value_heads_per_layer",
                                       "hybrid_override_pattern",
                                       "hybrid_layer_pattern",
                                       "attn_layer_period",
                                       "attn_layer_indices",
                                       "attn_type_list",
                                       "attention_layers",
                                       "block_types",
                                       "full_attn_idxs",
                                       "linear_attn_config"};

/// Families spell one thing in several ways. The first is today's.
using Spellings = std::initializer_list<std::string_view>;

/// Null stands for a key that is absent, as it does to transformers.
const Node* config_value(const Node& map, Spellings names) {
  MapReader reader(map, "a model's config");
  for (const std::string_view name : names) {
    if (const Node* value = reader.find(name); value != nullptr && !value->is_null()) return value;
  }
  return nullptr;
}

class AttentionReader {
 public:
  /// A model that also takes pictures or sound nests its language model.
  explicit AttentionReader(const Node& config) {
    for (const Node* level = &config; level != nullptr;
         level = config_value(*level, {"text_config", "llm_config", "language_config", "thinker_config"})) {
      map_ = level;
      if (const Node* dtype = find({"dtype", "torch_dtype"})) result_.dtype = *dtype;
      note_quantised_cache();
    }
  }

  Attention read() && {
    const std::size_t layers = need({"num_hidden_layers", "n_layer", "n_layers", "num_layers"}, kMostLayers);
    read_heads();
    if (const Node* types = find({"layer_types", "layers_block_type"})) {
      read_layer_types(*types, layers);
    } else {
      infer_layer_types(layers);
    }
    if (result_.full_layers + result_.windows.size() == 0)
      throw InputError(map_->where, "no layer of this model keeps a cache for each token");
    note_omissions(layers);
    return std::move(result_);
  }

 private:
  [[nodiscard]] const Node* find(Spellings names) const { return config_value(*map_, names); }

  [[nodiscard]] std::optional<std::size_t> count(Spellings names, std::size_t least = 1,
                                                 std::size_t most = kMostHeadsOrLength) const {
    const Node* value = find(names);
    return value != nullptr ? std::optional(read_count(*value, least, most)) : std::nullopt;
  }

  [[nodiscard]] std::size_t need(Spellings names, std::size_t most = kMostHeadsOrLength) const {
    if (const auto value = count(names, 1, most)) return *value;
    throw InputError(map_->where, fmt::format("the model's config has no '{}'; if it relies on its class's default, "
                                              "add that to a copy",
                                              *names.begin()));
  }

  [[nodiscard]] std::optional<bool> flag(Spellings names) const {
    const Node* value = find(names);
    return value != nullptr ? std::optional(read_bool(*value)) : std::nullopt;
  }

  [[nodiscard]] std::string family() const {
    const Node* type = find({"model_type"});
    return type != nullptr ? folded(type->text) : "";
  }

  void read_heads() {
    if (const auto rank = count({"kv_lora_rank"})) {
      result_.latent = true;
      result_.head_length = *rank + (count({"qk_rope_head_dim"}, 0) == 0 ? 0 : need({"qk_rope_head_dim"}));
      return;
    }
    const auto heads = [this] { return need({"num_attention_heads", "n_head", "n_heads"}); };
    auto kv_heads = count({"num_key_value_heads", "num_kv_heads", "n_head_kv", "multi_query_group_num"});
    if (const Node* nested = find({"attn_config"}); nested != nullptr && nested->is_map() && !kv_heads) {
      if (const Node* own = config_value(*nested, {"kv_n_heads"})) kv_heads = read_count(*own, 1, kMostHeadsOrLength);
    }
    if (!kv_heads && flag({"multi_query"}) != true)
      result_.notes.emplace_back(
          "the config gives no number of KV heads, so every attention head is taken to have its own");
    if (flag({"multi_query"}) == true && flag({"new_decoder_architecture"}) != true) {
      result_.kv_heads = 1;
    } else {
      result_.kv_heads = kv_heads && flag({"multi_query_attention"}) != false ? *kv_heads : heads();
    }
    const auto given = count({"head_dim", "attention_head_dim", "kv_channels"});
    const std::size_t key_length = given ? *given : derived_head_length(heads());
    result_.head_length = key_length + count({"v_head_dim"}).value_or(key_length);
  }

  [[nodiscard]] std::size_t derived_head_length(std::size_t heads) const {
    // The default of these classes is not the quotient.
    if (family().starts_with("gemma")) return need({"head_dim"});
    const std::size_t hidden = need({"hidden_size", "n_embd", "d_model"});
    if (hidden % heads == 0) return hidden / heads;
    throw InputError(map_->where, fmt::format("the model's config has no 'head_dim', and its {} heads do not divide "
                                              "its hidden size of {}",
                                              heads, hidden));
  }

  void read_layer_types(const Node& types, std::size_t layers) {
    if (!types.is_list() || types.items.size() != layers)
      throw InputError(types.where, fmt::format("expected a list with the type of each of the {} layers", layers));
    std::set<std::string> unknown;
    for (const Node& item : types.items) {
      const std::string type = folded(read_text(item, "the type of a layer"));
      if (type == "sliding_attention") {
        result_.windows.push_back(need({"sliding_window"}, limits::kCount));
      } else if (type == "chunked_attention") {
        result_.windows.push_back(need({"attention_chunk_size"}, limits::kCount));
      } else if (type != "linear_attention" && type != "mamba" && type != "conv") {
        ++result_.full_layers;
        if (type != "full_attention" && type != "attention") unknown.insert("'" + item.text + "'");
      }
    }
    if (!unknown.empty()) {
      result_.notes.push_back(fmt::format("layers of type {} are not understood, and count as full attention",
                                          fmt::join(unknown, " and ")));
    }
  }

  /// Older files give a rule in place of the list.
  void infer_layer_types(std::size_t layers) {
    const auto window =
        flag({"use_sliding_window"}) == false ? 0 : count({"sliding_window"}, 0, limits::kCount).value_or(0);
    const std::size_t among_linear = count({"full_attention_interval"}).value_or(1);
    const std::size_t first_sliding = count({"max_window_layers"}, 0).value_or(0);
    const std::size_t among_sliding = window != 0 ? full_layer_period() : 0;
    for (std::size_t layer = 1; layer <= layers; ++layer) {
      if (layer % among_linear != 0) continue;
      if (window != 0 && layer > first_sliding && (among_sliding == 0 || layer % among_sliding != 0)) {
        result_.windows.push_back(window);
      } else {
        ++result_.full_layers;
      }
    }
    if (find({"attention_chunk_size"}) != nullptr)
      result_.notes.emplace_back(
          "'attention_chunk_size' is not understood without 'layer_types', so no layer is chunked");
  }

  /// 0 if every layer slides.
  [[nodiscard]] std::size_t full_layer_period() const {
    if (const auto period = count({"sliding_window_pattern"})) return *period;
    if (family() == "gemma2") return 2;
    return family().starts_with("gemma3") ? 6 : 0;
  }

  void note_quantised_cache() {
    const Node* method = find({"quantization_config"});
    if (method != nullptr && method->is_map() &&
        config_value(*method, {"kv_cache_scheme", "kv_cache_quant_algo"}) != nullptr)
      result_.notes.emplace_back("the config asks for a quantised cache, which counts only if 'dtype' says so");
  }

  void note_omissions(std::size_t layers) {
    if (const std::size_t stateful = layers - result_.full_layers - result_.windows.size(); stateful != 0)
      result_.notes.push_back(fmt::format("the fixed state of {} is left out", counted(stateful, "linear layer")));
    if (const auto drafts = count({"num_nextn_predict_layers", "mtp_num_hidden_layers"}, 0); drafts > 0)
      result_.notes.push_back(fmt::format("the cache of {} is left out", counted(drafts.value_or(0), "draft layer")));
    for (const char* name : kUnknownCacheKeys) {
      const Node* value = find({name});
      if (value != nullptr && value->text != "0" && folded(value->text) != "false")
        result_.notes.push_back(fmt::format("'{}' is not understood, so the real cache may have another size", name));
    }
  }

  const Node* map_ = nullptr;
  Attention result_;
};

}  // namespace

Attention read_attention(const Node& config) { return AttentionReader(config).read(); }

}  // namespace xferlab
