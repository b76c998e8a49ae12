#include "cli/exit_code.hpp"

#include <algorithm>
#include <map>

namespace xferlab {

ExitCode exit_code_of(std::span<const CaseInfo* const> cases) {
  bool failed = cases.empty();
  std::map<std::string_view, bool> test_ran;
  for (const CaseInfo* info : cases) {
    if (info->status == Status::invalid) return ExitCode::wrong_data;
    failed = failed || info->status == Status::timeout || info->status == Status::error;
    test_ran[info->test] |= info->status == Status::ok;
  }
  failed = failed || std::ranges::any_of(test_ran, [](const auto& test) { return !test.second; });
  return failed ? ExitCode::could_not_run : ExitCode::fine;
}

}  // namespace xferlab
