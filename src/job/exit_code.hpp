#pragma once

#include <cstdint>
#include <span>

#include "analysis/comparison.hpp"
#include "cluster/team.hpp"

namespace xferlab {

enum class ExitCode : std::uint8_t {
  fine = 0,
  regression = 1,
  bad_input = 2,
  wrong_data = 3,
  could_not_run = 4,
  interrupted = 130
};

/// Tells tests apart, and in a fleet each node's.
std::string test_key(const CaseInfo& info);

/// Wrong data wins over could not run. Unsupported cases pass unless their whole test is, or nothing at all ran.
ExitCode exit_code_of(std::span<const CaseInfo* const> cases);

/// A case that A could run and B could not, or lacks, does not pass.
ExitCode exit_code_of(const Comparison& comparison);
/// Of a run: its cases, its findings, and whether it got to its end.
ExitCode exit_code_of(const Results& results);
ExitCode exit_code_of(Cause failure);
/// The one that wins.
ExitCode graver(ExitCode a, ExitCode b);

template <class Cases>
std::vector<const CaseInfo*> infos_of(const Cases& cases) {
  std::vector<const CaseInfo*> infos;
  infos.reserve(cases.size());
  for (const auto& item : cases) infos.push_back(&item.info);
  return infos;
}

}  // namespace xferlab
