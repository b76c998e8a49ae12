#include "cli/saved_results.hpp"

#include <fmt/format.h>
#include <glob.h>

#include <algorithm>
#include <filesystem>
#include <set>

#include <cstring>
#include "analysis/fleet.hpp"
#include "analysis/reruns.hpp"
#include "api/jobs/fleet_files.hpp"
#include "api/jobs/journal.hpp"
#include "cli/output.hpp"
#include "interop/dma_latte/log.hpp"
#include "interop/nccl_tests/log.hpp"
#include "interop/profiles/profile_file.hpp"
#include "interop/transferbench/config.hpp"
#include "parser/documents/document.hpp"
#include "parser/documents/file_kinds.hpp"
#include "parser/documents/xml.hpp"
#include "parser/presets.hpp"
#include "parser/results_file.hpp"

namespace xferlab::cli {
namespace {

namespace fs = std::filesystem;

std::vector<std::string> matches(const std::string& pattern) {
  glob_t found{};
  glob(pattern.c_str(), 0, nullptr, &found);  // NOLINT(concurrency-mt-unsafe): before any thread starts
  const std::unique_ptr<glob_t, decltype(&globfree)> owner(&found, globfree);
  if (found.gl_pathc == 0) throw InputError(fmt::format("no file matches {}", pattern));
  return {found.gl_pathv, found.gl_pathv + found.gl_pathc};
}

std::vector<std::string> json_files_in(const std::string& folder, Depth depth) {
  std::set<std::string> paths;
  std::error_code error;
  for (fs::recursive_directory_iterator entry(folder, error); !error && entry != end(entry); entry.increment(error)) {
    const bool hidden = entry->path().filename().string().starts_with('.');
    if (hidden || depth == Depth::one_folder) entry.disable_recursion_pending();
    const fs::path output = fs::path(entry->path()).replace_extension();
    const fs::path& path = jobs::Journal::path_beside(output) == entry->path() ? output : entry->path();
    if (std::error_code ignored; !hidden && !entry->is_other(ignored) && is_json_name(path.string()))
      paths.insert(path);
  }
  if (error) throw InputError(fmt::format("cannot read all of the folder {}: {}", folder, error.message()));
  if (paths.empty()) throw InputError(fmt::format("the folder {} has no .json file", folder));
  return {paths.begin(), paths.end()};
}

std::vector<std::string> paths_in(const std::string& word, Depth depth) {
  std::error_code ignored;
  if (fs::is_directory(word, ignored) && (depth == Depth::all_folders || !parser::find_preset(word)))
    return json_files_in(word, depth);
  if (fs::exists(word, ignored)) return {word};
  if (word.find(',') == std::string::npos)
    return word.find_first_of("*?[") == std::string::npos ? std::vector{word} : matches(word);
  std::vector<std::string> paths;
  for (const auto part : split(word, ','))
    std::ranges::copy(paths_in(std::string(part), depth), std::back_inserter(paths));
  return paths;
}

std::string side_label(const std::vector<std::string>& paths) {
  return paths.size() == 1 ? paths.front()
                           : fmt::format("{} and {}", paths.front(), counted(paths.size() - 1, "other file"));
}

/// The other tests take their missed bounds with them.
void keep_tests(const std::vector<std::string>& tests, Results& results) {
  std::set<std::string> others;
  for (const auto& one : results.cases) others.insert(one.info.test);
  for (const auto& omission : results.skipped) others.insert(omission.test);
  for (const auto& test : tests) others.erase(test);
  const auto any_fails = [&results] {
    return std::ranges::any_of(results.cases, [](const CaseResult& one) {
      return one.judgement.met == false || one.judgement.verdict == Verdict::worse;
    });
  };
  const bool any_failed = any_fails();
  std::erase_if(results.cases, [&others](const CaseResult& one) { return others.contains(one.info.test); });
  std::erase_if(results.skipped, [&others](const Omission& one) { return others.contains(one.test); });
  const bool only_others_failed = any_failed && !any_fails();
  std::erase_if(results.findings, [&](const Finding& one) {
    return one.kind == FindingKind::measured ? only_others_failed
                                             : one.kind == FindingKind::unjudged && others.contains(one.culprit);
  });
}

analysis::ComparisonSide read_side(const std::vector<std::string>& paths, const Options& options,
                                   std::optional<Results> already_read) {
  analysis::ComparisonSide side{side_label(paths), {}};
  parser::ResultsReader reader;
  for (const auto& path : paths) {
    const auto unfinished = unfinished_run(path);
    const std::string file = readable_path(path);
    Results& results = side.runs
                           .emplace_back(analysis::NamedResults{
                               file, already_read ? std::move(*already_read) : reader.read_file(file)})
                           .results;
    if (unfinished && file == path) side.findings.push_back(*unfinished);  // a journal's rows say so themselves
    if (!options.only.empty()) keep_tests(options.only, results);
  }
  return side;
}

/// Another tool whose saved output can be a side.
struct LogFormat {
  bool (*matches)(std::string_view text);
  Results (*read)(const parser::Source& source);
  const analysis::LogRules& (*rules)();
};

constexpr std::array kLogFormats{
    LogFormat{interop::is_dma_latte_log, interop::read_dma_latte_log, interop::dma_latte_rules},
    LogFormat{interop::is_nccl_tests_log, interop::read_nccl_tests_log, interop::nccl_tests_rules}};

/// Null if the file is no log.
const LogFormat* log_format_of(const std::string& path) {
  if (std::error_code ignored; !fs::is_regular_file(path, ignored)) return nullptr;
  const auto format_of = [](std::string_view text) -> const LogFormat* {
    for (const LogFormat& format : kLogFormats) {
      if (format.matches(text)) return &format;
    }
    return nullptr;
  };
  parser::InputFile file(path);
  // Saved results may be very large, and show what they are at once.
  if (file.head().starts_with("{\n")) return format_of(file.head());
  return interop::traces::is_profile(file) ? nullptr : format_of(parser::read_source(file)->text);
}

/// Each file is one process.
analysis::ComparisonSide read_logs(const std::vector<std::string>& paths, const LogFormat& format,
                                   const Options& options) {
  analysis::ComparisonSide side{side_label(paths), {}, {}, &format.rules()};
  for (const auto& path : paths) {
    if (log_format_of(path) != &format)
      throw InputError(fmt::format("{} is not a log of {}, as other files of its side are", path, side.log->tool));
    Results& results =
        side.runs.emplace_back(analysis::NamedResults{path, format.read(parser::read_source(path))}).results;
    // Its tests are named for their patterns, and --only may be meant for the other side.
    const auto is_chosen = [&options](const CaseResult& one) {
      return std::ranges::count(options.only, one.info.test) != 0;
    };
    if (std::ranges::any_of(results.cases, is_chosen)) std::erase_if(results.cases, std::not_fn(is_chosen));
  }
  analysis::require_reruns(side.runs);
  return side;
}

}  // namespace

std::vector<std::string> saved_paths(const std::vector<std::string>& words, Depth depth, Repeats repeats) {
  std::vector<std::string> paths;
  for (const auto& word : words) std::ranges::copy(paths_in(word, depth), std::back_inserter(paths));
  // As people number them: run9 before run10.
  std::ranges::sort(paths,
                    [](const std::string& a, const std::string& b) { return strverscmp(a.c_str(), b.c_str()) < 0; });
  if (repeats == Repeats::allowed) {
    paths.erase(std::ranges::unique(paths).begin(), paths.end());
    return paths;
  }
  std::set<fs::path> seen;
  for (const auto& path : paths) {
    if (std::error_code ignored; fs::exists(path, ignored) && !seen.insert(fs::weakly_canonical(path, ignored)).second)
      throw InputError(fmt::format("{} is given twice, which would hide the noise", path));
  }
  return paths;
}

analysis::ComparisonSide read_runs(const std::vector<std::string>& paths, const Options& options) {
  return read_side(paths, options, std::nullopt);
}

std::optional<analysis::ComparisonSide> read_saved(const std::vector<std::string>& words, const Options& options) {
  const std::vector<std::string> paths = saved_paths(words, Depth::one_folder);
  for (const auto& path : paths) {
    if (const LogFormat* format = log_format_of(path)) return read_logs(paths, *format, options);
  }
  std::optional<Results> results;
  if (std::error_code ignored;
      paths.size() == 1 && (fs::exists(paths.front(), ignored) || !jobs::Journal::left_beside(paths.front()))) {
    if (!fs::is_regular_file(paths.front(), ignored)) return std::nullopt;
    if (interop::traces::is_profile(parser::InputFile(paths.front()))) return std::nullopt;
    const parser::Source source = parser::read_source(paths.front());
    if (interop::transferbench::is_config(*source) || parser::is_xml(*source)) return std::nullopt;
    results = parser::read_expecting({parser::FileRole::results, parser::FileRole::description}, source->name,
                                     source->text, [&source] { return parser::ResultsReader().try_read(source); });
    if (!results) return std::nullopt;
  }
  analysis::ComparisonSide side = read_side(paths, options, std::move(results));
  analysis::require_reruns(side.runs);
  return side;
}

bool is_results_folder(const std::vector<std::string>& words) {
  std::error_code ignored;
  return words.size() == 1 && fs::is_directory(words.front(), ignored) && !parser::find_preset(words.front());
}

bool holds_several_hosts(const std::string& folder) {
  std::set<std::string> hosts;
  parser::ResultsReader reader;
  for (const auto& path : json_files_in(folder, Depth::all_folders)) {
    try {
      hosts.insert(reader.read_file(readable_path(path)).machine.hostname());
    } catch (const InputError&) {
      continue;  // whichever reader takes the folder says what is wrong with the file
    }
    hosts.erase("");
    if (hosts.size() > 1) return true;
  }
  return false;
}

analysis::ComparisonSide read_fleet_side(const std::string& folder, const Options& options) {
  Results fleet =
      jobs::read_fleet(saved_paths({folder}, Depth::all_folders, Repeats::allowed), analysis::kDefaultOutlierThreshold);
  analysis::ComparisonSide side{folder, {}};
  std::set<std::string_view> with_rows;
  for (const auto& one : fleet.cases) with_rows.insert(one.info.node ? std::string_view(one.info.node->name) : "");
  for (const Standing& one : fleet.fleet) {
    if (!with_rows.contains(one.node.name))
      side.findings.push_back({folder + ", " + one.node.label(), one.problem, FindingKind::incomplete, one.node.name});
  }
  // How a host stands among the others is not a change.
  std::erase_if(fleet.findings, [](const Finding& one) { return one.kind == FindingKind::outlier; });
  for (const auto& remark : fleet.remarks) fleet.skipped.push_back({folder, remark});
  if (!options.only.empty()) keep_tests(options.only, fleet);
  side.runs.push_back({folder, std::move(fleet)});
  return side;
}

void require_tests(const Options& options, std::initializer_list<const analysis::ComparisonSide*> sides) {
  std::set<std::string_view> tests;
  for (const analysis::ComparisonSide* side : sides) {
    for (const auto& run : side->runs) {
      for (const auto& one : run.results.cases) tests.insert(one.info.test);
    }
  }
  for (const auto& name : options.only) {
    if (!tests.contains(name)) throw InputError(fmt::format("--only: none of the results has a test '{}'", name));
  }
}

std::string readable_path(const std::string& path) {
  std::error_code ignored;
  return fs::exists(path, ignored) ? path : jobs::Journal::left_beside(path).value_or(path);
}

std::optional<Finding> unfinished_run(const std::string& path) {
  const auto journal = jobs::Journal::left_beside(path);
  if (!journal) return std::nullopt;
  return Finding{path, "a run that has not finished left its rows in " + *journal, FindingKind::incomplete};
}

std::optional<Finding> failed_rerun(const std::string& path) {
  const auto failed = jobs::failed_run_beside(path);
  if (!failed) return std::nullopt;
  return Finding{path, "a later run measured nothing, and left its results in " + *failed, FindingKind::incomplete};
}

}  // namespace xferlab::cli
