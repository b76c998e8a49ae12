#pragma once

#include "model/key.hpp"

namespace xferlab::parser {

/// Null for `none`.
std::shared_ptr<const KvCache> read_kv_cache(const Node& node);

Key kv_cache_key();

}  // namespace xferlab::parser
