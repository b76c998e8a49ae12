#include "cli/saved_results.hpp"

#include <fmt/format.h>
#include <glob.h>

#include <algorithm>
#include <filesystem>
#include <set>

#include "cli/output.hpp"
#include "parser/document.hpp"
#include "parser/presets.hpp"
#include "parser/results_reader.hpp"
#include "parser/transferbench/config.hpp"
#include "parser/values.hpp"

namespace xferlab {
namespace {

namespace fs = std::filesystem;

std::vector<std::string> matches(const std::string& pattern) {
  glob_t found{};
  glob(pattern.c_str(), 0, nullptr, &found);  // NOLINT(concurrency-mt-unsafe): before any thread starts
  const std::unique_ptr<glob_t, decltype(&globfree)> owner(&found, globfree);
  if (found.gl_pathc == 0) throw InputError(fmt::format("no file matches {}", pattern));
  return {found.gl_pathv, found.gl_pathv + found.gl_pathc};
}

std::vector<std::string> json_files_in(const std::string& folder) {
  std::set<std::string> paths;
  std::error_code ignored;
  for (const auto& entry : fs::directory_iterator(folder, ignored)) {
    if (entry.path().extension() == ".json" && !entry.path().filename().string().starts_with('.'))
      paths.insert(entry.path());
  }
  if (paths.empty()) throw InputError(fmt::format("the folder {} has no .json file", folder));
  return {paths.begin(), paths.end()};
}

std::vector<std::string> paths_in(const std::string& word) {
  std::error_code ignored;
  if (fs::is_directory(word, ignored) && !find_preset(word)) return json_files_in(word);
  if (fs::exists(word, ignored)) return {word};
  if (word.find(',') == std::string::npos)
    return word.find_first_of("*?") == std::string::npos ? std::vector{word} : matches(word);
  std::vector<std::string> paths;
  for (const auto part : split(word, ',')) std::ranges::copy(paths_in(std::string(part)), std::back_inserter(paths));
  return paths;
}

}  // namespace

std::optional<ComparisonSide> read_saved(const std::vector<std::string>& words, const Options& options) {
  const auto& only = options.only;
  std::vector<std::string> paths;
  for (const auto& word : words) std::ranges::copy(paths_in(word), std::back_inserter(paths));
  std::optional<Node> document;
  if (std::error_code ignored; paths.size() == 1) {
    if (!fs::is_regular_file(paths.front(), ignored)) return std::nullopt;
    const Source source = read_source(paths.front());
    if (transferbench::is_config(*source) || !holds_results(document.emplace(parse_saved(source)))) return std::nullopt;
  }
  ComparisonSide side{paths.size() == 1
                          ? paths.front()
                          : fmt::format("{} and {}", paths.front(), counted(paths.size() - 1, "other file")),
                      {}};
  std::set<fs::path> seen;
  for (const auto& path : paths) {
    require_not_output(path, options);
    Results& results = side.runs.emplace_back(document ? read_results(*document) : read_results_file(path));
    if (!seen.insert(fs::weakly_canonical(path)).second)
      throw InputError(fmt::format("{} is given twice on one side, which would hide the noise", path));
    if (!only.empty())
      std::erase_if(results.cases,
                    [&only](const CaseResult& one) { return std::ranges::find(only, one.info.test) == only.end(); });
  }
  return side;
}

double read_threshold(const std::string& text) {
  if (text.empty()) return kDefaultThreshold;
  const SourceLocation where{make_source("--threshold", text), 1, 1};
  const double threshold = read_number(Node::scalar(text, where));
  if (threshold >= 1 && text.find('%') == std::string::npos)
    throw InputError(where, fmt::format("write {0}% for per cent; a bare number is a fraction", text));
  if (threshold == 0) throw InputError(where, "the threshold must be above zero");
  return threshold;
}

}  // namespace xferlab
