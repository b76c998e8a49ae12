#include "planner/cases/kv_pages.hpp"

#include <fmt/format.h>

#include <utility>

#include "parser/keys.hpp"

namespace xferlab::planner {
namespace {

/// Anything else would be given a rate in tokens that it does not move.
void require_whole_caches(const SweepPoint& point) {
  using enum Pattern;
  const Pattern pattern = point.settings.collective();
  if (pattern != none &&
      (pattern != point.settings.pattern || (pattern != p2p && pattern != ring && pattern != broadcast)))
    throw InputError(point.where, "'kv_cache' goes with plain transfers, or with pattern p2p, ring or broadcast");
  if (pattern != none && point.settings.kv_cache->reshard)
    throw InputError(point.where,
                     "with 'to_tp', a transfer from the senders to the receivers stands in place of a pattern");
  if (pattern != none && point.settings.kv_cache->pages.size() > 1)
    throw InputError(point.where,
                     "this model's pages have several sizes, so it goes with plain transfers, and no pattern");
  if (point.settings.row_count() > 1)
    throw InputError(point.where, "'kv_cache' moves whole pages, so it takes no 'rows' or 'planes'");
  if (pattern != none) return;
  for (const TransferSpec& transfer : point.written(&Body::transfers)) {
    if (transfer.is_pattern()) throw InputError(transfer.where, "beside 'kv_cache', a step has no 'pattern'");
    for (const auto& [key, where, value] : transfer.settings) {
      if (key == "size" || key == "blocks" || key == "rows" || key == "planes")
        throw InputError(where, fmt::format("beside 'kv_cache', a transfer has no '{}' of its own", key));
    }
    for (const auto* side : {&transfer.from, &transfer.to, &transfer.exchange}) {
      for (const EndSpec& end : *side) {
        const auto* text = std::get_if<Node>(&end);
        const auto* range = std::get_if<ChunkRange>(&end);
        if ((text != nullptr && text->text.find("..") != std::string::npos) || (range != nullptr && range->last))
          throw InputError(text != nullptr ? text->where : transfer.where,
                           "beside 'kv_cache', a transfer moves pages and no range of chunks");
      }
    }
  }
}

}  // namespace

void cut_into_pages(SweepPoint& point, const Layer& written) {
  require_whole_caches(point);
  const KvCache& cache = *point.settings.kv_cache;
  auto& notes = point.notes.lines;
  notes.insert(notes.end(), cache.notes.begin(), cache.notes.end());
  if (parser::find_assignment(written, "size") != nullptr) notes.emplace_back("size does nothing beside kv_cache");
  if (std::exchange(point.settings.blocks.count, cache.page_count()) != 0)
    notes.emplace_back("the count of blocks does nothing beside kv_cache");
  if (cache.pages.size() > 1 && !cache.reshard) {
    std::vector<Bytes> sizes;
    for (const KvPages& pages : cache.pages) sizes.insert(sizes.end(), pages.count, pages.bytes);
    point.settings.blocks.sizes = std::make_shared<const std::vector<Bytes>>(std::move(sizes));
  }
  point.generated = {cache.tokens, {{"tokens", cache.tokens}, {"token_bytes", cache.token_bytes}}};
}

}  // namespace xferlab::planner
