#pragma once

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <string>
#include <vector>

#include "executor/engines/catalog.hpp"
#include "machine/machine.hpp"
#include "model/description.hpp"
#include "planner/planned_case.hpp"
#include "support/catch.hpp"

/// Ends a test that cannot run here. CTest lists it as skipped.
#define SKIP_UNLESS(condition, reason)   \
  if (!(condition)) {                    \
    fmt::print("SKIPPED: {}\n", reason); \
    return;                              \
  }

#define CHECK_CONTAINS(text, part) ::xferlab::testing::check_contains(text, part)

namespace xferlab::testing {

/// The root of the checkout that the tests were built from.
std::string source_folder();

void check_contains(const std::string& text, const std::string& part);

/// The message of the exception that `action` must throw.
template <class Error = InputError, class Action>
std::string error_of(Action action) {
  try {
    action();
  } catch (const Error& error) {
    return error.what();
  }
  return "(nothing was thrown)";
}

Description describe(const std::string& text, const std::vector<std::string>& overrides = {});
/// A file or a preset.
Description describe_file(const std::string& what);

/// One host with the cpu engine, and GPUs with a dma and a kernel engine that all reach one another.
Topology paper_topology(std::size_t gpus);

/// `test` is one entry of `tests`, in flow style and without its braces.
PlannedRun plan_test(const std::string& test, const Topology& topology = paper_topology(4));
PlannedCase plan_one(const std::string& test, const Topology& topology = paper_topology(4));
std::vector<CaseResult> run_test(const std::string& test, Machine& machine);

/// "wait copy signal"
std::string ops_of(const Queue& queue);

Machine& local_machine();

/// A fresh folder that is removed with its contents.
class Scratch {
 public:
  Scratch();
  ~Scratch();
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }
  /// Creates the file and its folders, and gives its full path.
  std::string write(const std::string& name, const std::string& text);

 private:
  std::filesystem::path path_;
};

}  // namespace xferlab::testing
