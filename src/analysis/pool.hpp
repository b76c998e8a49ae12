#pragma once

#include <map>

#include "model/results.hpp"

namespace xferlab::analysis {

/// Makes one row of all the passes over a case: those of a soak, and those of several processes.
class Pool {
 public:
  /// Of each process's passes over a case, at most so many are kept, evenly spread. A failure always is.
  static constexpr std::size_t kMostPasses = 64;

  /// True if the case is new. Passes come in the order in which they ran.
  bool add(CaseResult pass);

  [[nodiscard]] std::size_t size() const { return cases_.size(); }
  /// Nothing if it has had no pass.
  [[nodiscard]] std::optional<CaseResult> row(const std::string& id) const;
  /// In the order in which the cases first came.
  [[nodiscard]] std::vector<CaseResult> rows() const;

 private:
  struct Process {
    std::vector<CaseResult> kept;
    std::size_t passes = 0;
    std::size_t stride = 1;
  };
  struct Passes {
    CaseResult labels;  // the first pass, with the worst that any has seen, and no figures
    std::map<std::size_t, Process> processes;
  };

  static CaseResult pooled(const Passes& passes);

  std::vector<Passes> cases_;
  std::map<std::string, std::size_t> index_;
};

}  // namespace xferlab::analysis
