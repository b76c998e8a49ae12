#pragma once

#include <set>
#include <string>

#include "model/results.hpp"

namespace xferlab::jobs {

/// What a saved run was asked to do, as far as that is known without parsing its cases.
class SavedRequest {
 public:
  /// Equal for runs that can be ranked against each other.
  struct Key {
    std::string description;  // its name, without a folder; empty if the file does not say
    std::vector<std::string> overrides;
    std::set<std::string> tests;

    bool operator<(const Key& other) const;
  };

  SavedRequest() = default;
  /// `header` is that of the file at `path`.
  SavedRequest(const std::string& path, const Results& header);

  [[nodiscard]] const Key& key() const { return key_; }
  /// It may have been edited or renamed in between, but not both.
  [[nodiscard]] bool has_description_of(const SavedRequest& other) const;
  /// Whether this run did again all that `earlier` did. One with --only, or with another --set, did not.
  [[nodiscard]] bool repeats(const SavedRequest& earlier) const;

 private:
  Key key_;
  std::size_t text_hash_ = 0;
  std::size_t devices_hash_ = 0;
};

}  // namespace xferlab::jobs
