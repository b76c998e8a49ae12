#include "parser/kv_cache.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <bit>
#include <cctype>
#include <map>

#include "interop/models/attention.hpp"
#include "interop/models/model_config.hpp"
#include "parser/documents/document.hpp"
#include "parser/documents/map_reader.hpp"
#include "parser/documents/source.hpp"
#include "parser/key_makers.hpp"

namespace xferlab::parser {
namespace {

constexpr Bytes kLargestModelConfig = 16 * kMiB;

/// What `kv_cache` says beside its config.
struct Serving {
  std::size_t tp = 1;
  std::size_t page = 16;
  std::size_t tokens = 4096;
  std::optional<Node> dtype;
  std::optional<std::size_t> to_tp;
  SourceLocation to_tp_where;
};

struct Element {
  std::size_t bits = 16;
  std::size_t block = 0;  // elements that share a byte of scale, where the format has them
};

/// PyTorch's and the servers' names all give the bits, as in bf16, float8_e4m3fn and int4. So does "6bit".
Element read_element(const Node& dtype) {
  constexpr std::size_t kMostBits = 64;
  std::string word = folded(read_text(dtype, "a type such as bf16 or fp8"));
  if (word.starts_with("torch.")) word.erase(0, word.find('.') + 1);
  if (word == "half") return {};
  const std::size_t begin = std::min(word.find_first_of("0123456789"), word.size());
  const std::size_t end = std::min(word.find_first_not_of("0123456789", begin), word.size());
  const std::string stem = word.substr(0, begin);
  const std::string tail = word.substr(end);
  const std::uint64_t bits = to_unsigned(word.substr(begin, end - begin)).value_or(0);
  constexpr std::array kStems{"f", "fp", "float", "bf", "bfloat", "int", "uint", "nvfp", "mxfp"};
  const bool named = std::ranges::find(kStems, stem) != kStems.end() && (tail.empty() || tail.starts_with("_e")) &&
                     (bits == 6 || (bits >= 4 && std::has_single_bit(bits)));
  const bool counted_out = stem.empty() && (trim(tail) == "bit" || trim(tail) == "bits") && bits != 0;
  const std::size_t block = (stem == "nvfp" ? 16U : 0U) + (stem == "mxfp" ? 32U : 0U);
  if ((named || counted_out) && bits <= kMostBits) return {bits, block};
  throw InputError(dtype.where, fmt::format("unknown type '{}'; the 'dtype' of 'kv_cache' can be f32, f16, bf16, fp8, "
                                            "int8, fp4, or a width such as 6bit",
                                            dtype.text));
}

/// The type of the cache's elements, where the user or the config settles it.
std::optional<Element> element_of(const interop::Attention& model, const Serving& serving) {
  if (serving.dtype) return read_element(*serving.dtype);
  if (model.quantised) {
    throw InputError(*model.quantised,
                     "this checkpoint provides for a quantised cache, which only some servers use unasked; give "
                     "'kv_cache' your server's 'dtype', such as fp8 or bf16");
  }
  return model.dtype ? std::optional(read_element(*model.dtype)) : std::nullopt;
}

/// As vLLM deals them out: with more ranks than heads, several ranks hold the same one.
std::size_t heads_of_a_rank(std::size_t heads, std::size_t tp, const SourceLocation& where) {
  if (std::max(heads, tp) % std::min(heads, tp) != 0)
    throw InputError(where, fmt::format("{} ranks cannot share the model's {} KV heads evenly", tp, heads));
  return std::max<std::size_t>(1, heads / tp);
}

/// What one layer keeps of a token on one rank.
struct TokenShare {
  Bytes bytes = 0;
  std::string working;
};

TokenShare token_share(const interop::LayerCache& layer, Element element, const Serving& serving,
                       const SourceLocation& where) {
  using enum interop::CacheContent;
  if (layer.content == given_bytes && (serving.tp != 1 || serving.dtype))
    throw InputError(where, "'cache_layers' gives the bytes on one rank, so 'tp' and 'dtype' do not apply");
  if ((layer.content == index_key || layer.content == index_bytes) && element.bits < 16)
    interop::refuse_cache(where, "servers lay out a quantised cache with an indexer in different ways");
  if (layer.content == given_bytes) return {layer.length, counted(layer.length, "byte")};
  if (layer.content == index_bytes) return {layer.length, fmt::format("an index key of {} bytes", layer.length)};
  const std::size_t held = heads_of_a_rank(layer.heads, serving.tp, where);
  const std::size_t scales = element.block != 0 ? held * divide_up(layer.length, element.block) : 0;
  const char* noun = layer.content == latent ? "latent vector" : "KV head";
  return {divide_up(held * layer.length * element.bits, 8) + scales,
          fmt::format("{} x {} elements x {} bits{}", counted(held, layer.content == index_key ? "index key" : noun),
                      layer.length, element.bits, scales != 0 ? ", with " + counted(scales, "scale") : "")};
}

/// A page that is sliced holds K and then V, each by token, and within that by head.
KvLayer sliced_layer(const interop::LayerCache& layer, Element element, const Serving& serving, std::size_t to_tp,
                     KvPages pages) {
  const SourceLocation& where = serving.to_tp_where;
  if (layer.content == interop::CacheContent::given_bytes)
    throw InputError(where, "'cache_layers' does not say how ranks share a page, so 'to_tp' does not apply");
  const std::size_t sent = heads_of_a_rank(layer.heads, serving.tp, where);
  const std::size_t wanted = heads_of_a_rank(layer.heads, to_tp, where);
  if (sent == wanted) return {pages.count, layer.heads / sent, {{1, pages.bytes}}};
  if (pages.bytes / sent > limits::kSize / wanted)
    throw InputError(where, fmt::format("a page is over the size limit of {}", format_size(limits::kSize)));
  if (element.block != 0)
    throw InputError(where,
                     "servers keep this type's scales in different places, so its pages cannot be sliced by head");
  const std::size_t key_bits = layer.key_length * element.bits;
  const std::size_t value_bits = (layer.length - layer.key_length) * element.bits;
  if (key_bits % 8 != 0 || value_bits % 8 != 0) {
    throw InputError(where, fmt::format("a head of {} bits is not whole bytes, so a page cannot be sliced by head",
                                        key_bits % 8 != 0 ? key_bits : value_bits));
  }
  if (key_bits == value_bits) return {pages.count, layer.heads, {{2 * serving.page, key_bits / 8}}};
  return {pages.count, layer.heads, {{serving.page, key_bits / 8}, {serving.page, value_bits / 8}}};
}

std::string reshard_note(const KvReshard& reshard) {
  const auto is_sliced = [&reshard](const KvLayer& layer) {
    return layer.heads_held(reshard.from_tp) != layer.heads_held(reshard.to_tp);
  };
  return fmt::format("the whole cache moves from {} to {}, {}", counted(reshard.from_tp, "rank"), reshard.to_tp,
                     std::ranges::any_of(reshard.layers, is_sliced) ? "with pages sliced by head" : "in whole pages");
}

KvCache size_cache(const interop::Attention& model, const Serving& serving, const SourceLocation& where) {
  const auto element = element_of(model, serving);
  KvCache cache;
  cache.tokens = serving.tokens;
  KvReshard reshard{serving.tp, serving.to_tp.value_or(0), {}};
  std::map<Bytes, std::size_t, std::greater<>> pages;
  std::map<std::string, std::size_t> shapes;
  std::map<std::size_t, std::size_t> windows;
  for (const interop::LayerCache& layer : model.caches) {
    const auto [bytes, working] = token_share(layer, element.value_or(Element{}), serving, where);
    if (bytes > limits::kSize / serving.page)
      throw InputError(where, fmt::format("a page is over the size limit of {}", format_size(limits::kSize)));
    const std::size_t kept = std::min(serving.tokens, layer.window.value_or(serving.tokens));
    cache.token_bytes += bytes;
    const KvPages own{serving.page * bytes, divide_up(kept, serving.page)};
    pages[own.bytes] += own.count;
    if (serving.to_tp)
      reshard.layers.push_back(sliced_layer(layer, element.value_or(Element{}), serving, *serving.to_tp, own));
    ++shapes[working];
    if (kept < serving.tokens) ++windows[kept];
  }
  std::vector<std::string> counts;
  for (const auto& [bytes, count] : pages) {
    cache.pages.push_back({bytes, count});
    counts.push_back(fmt::format("{} of {}", counted(count, "page"), format_size(bytes)));
  }
  if (cache.page_count() > limits::kTransfers) {
    throw InputError(where, fmt::format("the cache has {} pages, which is over the limit of {}; raise 'page'",
                                        cache.page_count(), limits::kTransfers));
  }
  std::vector<std::string> terms;
  terms.reserve(shapes.size());
  for (const auto& [working, layers] : shapes) terms.push_back(counted(layers, "layer") + " x " + working);
  cache.notes = {fmt::format("{} on {}: {}; a token has {} bytes ({})", counted(serving.tokens, "token"),
                             serving.tp == 1 ? "one GPU" : fmt::format("one of {} ranks", serving.tp),
                             fmt::join(counts, " and "), cache.token_bytes, fmt::join(terms, " + "))};
  if (serving.to_tp) {
    cache.notes.push_back(reshard_note(reshard));
    cache.reshard = std::move(reshard);
  }
  if (!element && model.caches.front().content != interop::CacheContent::given_bytes)
    cache.notes.emplace_back("neither the config nor 'kv_cache' gives a dtype, so an element has 16 bits");
  for (const auto& [kept, layers] : windows)
    cache.notes.push_back(
        fmt::format("the window of {} holds only {}", counted(layers, "layer"), counted(kept, "token")));
  if (model.recurrent_layers != 0) {
    cache.notes.push_back(
        fmt::format("the fixed state of {} is left out", counted(model.recurrent_layers, "linear layer")));
  }
  if (model.draft_layers != 0)
    cache.notes.push_back(fmt::format("the cache of {} is left out", counted(model.draft_layers, "draft layer")));
  return cache;
}

Node write_kv_cache(Node config, const Serving& serving) {
  const Serving usual;
  Node map;
  map.add("config", std::move(config));
  if (serving.tp != usual.tp) map.add("tp", Node::scalar(std::to_string(serving.tp)));
  if (serving.to_tp) map.add("to_tp", Node::scalar(std::to_string(*serving.to_tp)));
  if (serving.page != usual.page) map.add("page", Node::scalar(std::to_string(serving.page)));
  if (serving.tokens != usual.tokens) map.add("tokens", Node::scalar(std::to_string(serving.tokens)));
  if (serving.dtype) map.add("dtype", *serving.dtype);
  return map;
}

/// A file, or the folder of a model that has one.
Source read_model_config(const Node& name) {
  std::filesystem::path path = read_text(name, "a config.json, or its keys as a map");
  if (std::error_code ignored; std::filesystem::is_directory(named_path(path, name.where), ignored))
    path /= "config.json";
  if (std::error_code failed;
      std::filesystem::file_size(named_path(path, name.where), failed) > kLargestModelConfig && !failed) {
    throw InputError(name.where, fmt::format("{} is over the limit of {} on a model's config", path.string(),
                                             format_size(kLargestModelConfig)));
  }
  return read_named_file(path.string(), name.where);
}

}  // namespace

std::shared_ptr<const KvCache> read_kv_cache(const Node& node) {
  if (node.is_scalar() && folded(node.text) == "none") return nullptr;
  Serving serving;
  const Node* config = &node;
  if (node.is_map()) {
    MapReader map(node, "'kv_cache'");
    if (const Node* tp = map.find("tp")) serving.tp = read_count(*tp, 1, limits::kRanks);
    if (const Node* to_tp = map.find("to_tp")) {
      serving.to_tp = read_count(*to_tp, 1, limits::kRanks);
      serving.to_tp_where = to_tp->where;
    }
    if (const Node* page = map.find("page")) serving.page = read_from_one(*page);
    if (const Node* tokens = map.find("tokens")) serving.tokens = read_from_one(*tokens);
    if (const Node* dtype = map.find("dtype")) serving.dtype = *dtype;
    config = &map.need("config");
    map.finish();
  }
  const Source file = config->is_map() ? nullptr : read_model_config(*config);
  KvCache cache = size_cache(interop::read_attention(file ? parse_document(file) : *config), serving, node.where);
  cache.config = file;
  cache.written = write_kv_cache(file ? Node::scalar(file->name) : *config, serving);
  return std::make_shared<const KvCache>(std::move(cache));
}

Key kv_cache_key() {
  Key key = make_key(
      {"kv_cache", KeyScope::test, "none",
       "size and blocks from a model, as in {config: config.json, tp: 8, page: 16, tokens: 4096}"},
      KeyType::kv_cache, &Work::kv_cache, read_kv_cache,
      [](const std::shared_ptr<const KvCache>& cache) { return cache ? flow_text(cache->written) : "none"; },
      [](const std::shared_ptr<const KvCache>& cache) { return cache ? cache->written : Node::scalar("none"); });
  // The size is set at once, because the rules of `by_size` choose the keys that follow.
  key.read = [](const Node& node, Settings& settings) {
    settings.kv_cache = read_kv_cache(node);
    if (settings.kv_cache) settings.size = settings.kv_cache->pages.front().bytes;
  };
  key.file = [](const Settings& settings) { return settings.kv_cache ? settings.kv_cache->config : nullptr; };
  return key;
}

}  // namespace xferlab::parser
