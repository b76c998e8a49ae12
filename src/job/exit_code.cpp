#include "job/exit_code.hpp"

#include <algorithm>
#include <map>

#include "analysis/fleet.hpp"

namespace xferlab {

std::string test_key(const CaseInfo& info) { return split_node(info).first + "/" + info.test; }

ExitCode exit_code_of(std::span<const CaseInfo* const> cases) {
  bool failed = cases.empty();
  std::map<std::string, bool> test_ran;
  for (const CaseInfo* info : cases) {
    if (info->status == Status::invalid) return ExitCode::wrong_data;
    failed = failed || info->status == Status::timeout || info->status == Status::error;
    test_ran[test_key(*info)] |= info->status == Status::ok;
  }
  failed = failed || std::ranges::any_of(test_ran, [](const auto& test) { return !test.second; });
  return failed ? ExitCode::could_not_run : ExitCode::fine;
}

ExitCode graver(ExitCode a, ExitCode b) {
  using enum ExitCode;
  for (const ExitCode code : {interrupted, wrong_data, could_not_run, regression}) {
    if (a == code || b == code) return code;
  }
  return fine;
}

ExitCode exit_code_of(const Results& results) {
  if (results.interrupted) return ExitCode::interrupted;
  return graver(exit_code_of(infos_of(results.cases)),
                results.findings.empty() ? ExitCode::fine : ExitCode::regression);
}

ExitCode exit_code_of(Cause failure) {
  if (failure == Cause::interrupted) return ExitCode::interrupted;
  if (failure == Cause::bad_input) return ExitCode::bad_input;
  return failure == Cause::wrong_data ? ExitCode::wrong_data : ExitCode::could_not_run;
}

ExitCode exit_code_of(const Comparison& comparison) {
  const bool any_compared =
      std::ranges::any_of(comparison.rows, [](const ComparedRow& row) { return row.ratio.has_value(); });
  ExitCode code = any_compared ? ExitCode::fine : ExitCode::could_not_run;
  for (const auto& row : comparison.rows) {
    const auto is = [](const std::optional<CaseInfo>& info, Status status) { return info && info->status == status; };
    if (row.verdict == Verdict::worse) code = graver(code, ExitCode::regression);
    if (row.verdict == Verdict::failed || (is(row.a, Status::ok) && !row.ratio))
      code = graver(code, ExitCode::could_not_run);
    if (is(row.a, Status::invalid) || is(row.b, Status::invalid)) code = graver(code, ExitCode::wrong_data);
  }
  return comparison.interrupted ? ExitCode::interrupted : code;
}

}  // namespace xferlab
