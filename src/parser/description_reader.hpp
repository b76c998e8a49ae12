#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "model/description.hpp"
#include "parser/documents/input_file.hpp"
#include "parser/documents/source.hpp"

namespace xferlab::parser {

/// Reads the files of other tools, which may stand wherever a description does. By default there are none.
struct Importer {
  std::function<Source(InputFile&)> read_file = [](InputFile& file) { return read_source(file); };
  /// Nothing if the source is in our own format.
  std::function<std::optional<Description>(const Source&)> import = [](const Source& /*ours*/) { return std::nullopt; };
};

/// A file or, failing that, a preset.
Source find_description(const std::string& what, const Importer& importer = {});
Description parse_description(const Source& source, const Importer& importer = {});

/// Adds "key=value" texts, whose values are YAML, to every test.
void add_overrides(Description& description, const std::vector<std::string>& assignments);
/// Keeps the named tests; no names keep all.
void keep_only(Description& description, const std::vector<std::string>& names);

}  // namespace xferlab::parser
