#pragma once

#include <chrono>
#include <functional>

#include "analysis/pool.hpp"
#include "api/jobs/journal.hpp"
#include "cli/commands.hpp"

namespace xferlab::cli {

/// A command's journal: where it goes, and what the user is told of it. A journal that fails costs only a warning.
class KeptRows {
 public:
  /// `side` tells the journals of one comparison apart.
  KeptRows(const Options& options, Results header, const std::string& side = {});

  void add(const CaseResult& result);
  /// For a run that passes over its cases again and again.
  void add_pass(const CaseResult& pass);
  /// Saving takes longer with every round, and must stay a small share of the time. So it asks only now and then.
  void replace(const std::function<std::vector<CaseResult>()>& rows);

  /// Removes the journals once `write` has put the results in their own file. If it has not, says where they are.
  [[nodiscard]] static analysis::ExitCode hand_over(std::span<KeptRows* const> all, const std::function<void()>& write);

 private:
  void keep(const std::function<void()>& write);

  std::optional<std::string> output_;  // that the journal lies beside
  jobs::Journal journal_;
  bool reports_;
  analysis::Pool pool_;
  std::optional<std::chrono::steady_clock::time_point> next_saving_;  // once it has been replaced
  std::optional<std::chrono::steady_clock::time_point> announce_at_;  // if its place is not obvious
};

}  // namespace xferlab::cli
