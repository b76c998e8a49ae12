#include "api/jobs/unread_files.hpp"

#include <fmt/format.h>

#include <filesystem>

#include "api/jobs/files.hpp"
#include "api/jobs/journal.hpp"
#include "base/text.hpp"
#include "parser/documents/output_guard.hpp"

namespace xferlab::jobs {

bool may_hold_results(const std::string& path) {
  const std::string output = std::filesystem::path(path).replace_extension().string();
  const bool named_as_json =
      is_json_name(path) || path == Journal::path_beside(output) || path == failed_run_path(output);
  try {
    parser::InputFile file(path);
    const auto has = [&file](const char* key) { return file.head().find(key) != std::string_view::npos; };
    if (has(R"("samples_us")") || (has(R"("format")") && (has(R"("xferlab")") || has(R"("cases")")))) return true;
    return named_as_json && !parser::is_json(parser::read_source(file)->text);
  } catch (const InputError&) {
    return named_as_json;
  }
}

std::optional<Results> read_results_header(const std::string& path, parser::ResultsReader& reader) {
  if (std::error_code ignored; !std::filesystem::is_regular_file(path, ignored)) return std::nullopt;
  try {
    const parser::InputFile file(path);
    const std::size_t cases = file.head().find(R"("cases":)");
    if (cases == std::string_view::npos) return std::nullopt;
    return reader.try_read(parser::make_source(path, fmt::format(R"({}"cases": []}})", file.head().substr(0, cases))));
  } catch (const InputError&) {
    return std::nullopt;
  }
}

std::optional<std::string> damage_in(const std::string& path, const InputError& error) {
  parser::require_not_output(path);
  if (!may_hold_results(path)) return std::nullopt;
  return "cannot be read: " + std::string(split(error.what(), '\n').front());
}

std::string passed_over(std::string_view why, std::span<const std::string> paths) {
  constexpr std::size_t kMostNamed = 50;
  return fmt::format("Passed over, as {}: {}", why, first_few(paths, kMostNamed));
}

}  // namespace xferlab::jobs
