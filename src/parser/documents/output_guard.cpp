#include "parser/documents/output_guard.hpp"

#include <fmt/format.h>

#include <memory>
#include <utility>
#include <vector>

namespace xferlab::parser {
namespace {

using OutputPaths = std::vector<std::filesystem::path>;

OutputPaths& declared_outputs() {
  static OutputPaths paths;
  return paths;
}

}  // namespace

void declare_output(const std::filesystem::path& path) {
  if (std::error_code ignored; std::filesystem::is_regular_file(path, ignored)) declared_outputs().push_back(path);
}

void require_not_output(const std::filesystem::path& input) {
  for (const auto& output : declared_outputs()) {
    if (std::error_code ignored; std::filesystem::equivalent(input, output, ignored))
      throw InputIsOutput(fmt::format("{} is an input, and writing to {} would lose it", input.string(),
                                      input == output ? "it" : output.string()));
  }
}

void inspect_outputs(const std::function<void()>& read) {
  OutputPaths paths = std::exchange(declared_outputs(), {});
  const auto restore = [](OutputPaths* held) { declared_outputs() = std::move(*held); };
  const std::unique_ptr<OutputPaths, decltype(restore)> restoring(&paths, restore);
  read();
}

}  // namespace xferlab::parser
