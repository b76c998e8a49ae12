#pragma once

#include <optional>

#include "base/node.hpp"

namespace xferlab::interop {

/// Says why a cache cannot be sized, and what to give by hand.
[[noreturn]] void refuse_cache(const SourceLocation& where, const std::string& cause);

/// One map of a Hugging Face config.json. It remembers the keys that were asked for, so that the others can be judged.
/// Families spell one thing in several ways, so `names` may hold several, with spaces between and today's first.
class ModelConfig {
 public:
  static constexpr std::size_t kMostCount = 1U << 20U;

  explicit ModelConfig(const Node& map);

  /// Null stands for a key that is absent, as it does to transformers.
  const Node* find(std::string_view names);
  const Node& need(std::string_view names);
  std::optional<std::size_t> count(std::string_view names, std::size_t least = 1, std::size_t most = kMostCount);
  std::size_t need_count(std::string_view names, std::size_t least = 1, std::size_t most = kMostCount);
  std::optional<bool> flag(std::string_view names);

  /// For keys that mean one thing when they are null, and a default of the model's class when they are absent.
  void require_present(std::string_view keys) const;
  /// For keys that the caller knows to leave the cache as it is.
  void accept(std::string_view keys) { find(keys); }
  /// Refuses a key that nobody asked for, if it is switched on and its name says that it may bear on the cache.
  void finish() const;

  [[nodiscard]] const SourceLocation& where() const { return map_->where; }

 private:
  [[noreturn]] void reject_missing(std::string_view key) const;

  const Node* map_;
  std::vector<std::string> keys_;
  std::vector<bool> asked_;
};

}  // namespace xferlab::interop
