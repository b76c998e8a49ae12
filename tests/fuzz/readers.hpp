#pragma once

#include <span>
#include <string_view>

namespace xferlab::fuzz {

/// Feeds bytes to one of our readers, and what it accepts to the code downstream. Throws InputError for what it
/// refuses; anything else that it throws is a finding.
struct Reader {
  std::string_view name;
  void (*read)(std::string_view bytes);
};

std::span<const Reader> readers();

}  // namespace xferlab::fuzz
