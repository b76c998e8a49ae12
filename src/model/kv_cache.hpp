#pragma once

#include <memory>
#include <string>
#include <vector>

#include "model/error.hpp"
#include "model/units.hpp"

namespace xferlab {

/// The KV cache of one request, on one tensor-parallel rank.
struct KvCache {
  std::uint64_t tokens = 0;
  Bytes token_bytes = 0;  // over all layers, while the token is within every window
  Bytes page_bytes = 0;   // of one layer, K and V together
  std::size_t pages = 0;
  std::vector<std::string> notes;            // the working, and all that it leaves out
  std::string text;                          // the value of the key, as it reads back
  std::shared_ptr<const SourceText> config;  // unless it was written in place
};

}  // namespace xferlab
