#pragma once

#include <optional>
#include <string>
#include <vector>

#include "interop/nvbandwidth/arguments.hpp"
#include "interop/nvbandwidth/matrices.hpp"
#include "model/machine_record.hpp"

namespace xferlab::interop::dropin::nvb {

/// All that is printed.
struct Transcript {
  std::optional<MachineRecord> machine = {};
  std::vector<Entry> entries = {};
  std::vector<std::string> warnings = {};
  std::string error = {};  // that kept anything from running

  /// An unknown name and a waiver are no failures.
  [[nodiscard]] bool failed() const;
};

std::string styled(const Transcript& transcript, const Arguments& arguments);
std::string testcase_list();

}  // namespace xferlab::interop::dropin::nvb
