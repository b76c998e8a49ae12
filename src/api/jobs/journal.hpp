#pragma once

#include <optional>
#include <span>
#include <string>

#include "model/results.hpp"

namespace xferlab::jobs {

/// The rows of a run so far, in a file that is whole results after each of them. A run that is killed leaves it.
class Journal {
 public:
  Journal(std::string path, Results header);
  ~Journal();
  Journal(const Journal&) = delete;
  Journal& operator=(const Journal&) = delete;

  /// Where the rows bound for an output are kept meanwhile.
  static std::string path_beside(const std::string& output) { return output + ".partial"; }
  /// That path, if a run that has not finished has left its rows there.
  static std::optional<std::string> left_beside(const std::string& output);

  /// Throws RunError the first time that it fails, and after that does nothing. The earlier rows stay.
  void add(const CaseResult& result);
  /// The same, for rows that all grow at once. From then on add() must not be called.
  void replace(std::span<const CaseResult> results);
  /// Nothing unless it holds a row.
  [[nodiscard]] std::optional<std::string> path() const { return rows_ > 0 ? std::optional(path_) : std::nullopt; }
  /// Once the results are safe elsewhere.
  void discard();

 private:
  [[nodiscard]] std::string row_text(std::size_t position, const CaseResult& result) const;
  [[nodiscard]] bool write_at_end(const std::string& text) const;

  std::string path_;
  bool simulated_;
  std::string head_;
  int descriptor_ = -1;
  std::size_t end_ = 0;  // of the last row
  std::size_t rows_ = 0;
  bool broken_ = false;
};

}  // namespace xferlab::jobs
