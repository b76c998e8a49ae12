#pragma once

#include <optional>
#include <string>
#include <vector>

#include "model/description.hpp"
#include "parser/transferbench/config.hpp"

namespace xferlab::dropin::tb {

/// A line of the list that precedes the figures.
struct Setting {
  std::string name;
  std::string value;
  std::string meaning;
};

/// TransferBench's environment. It remembers what was read, so that whatever else is set gets a warning. A value that
/// is out of range is bad input.
class Variables {
 public:
  /// Reads it without listing it.
  std::optional<Node> take(const std::string& name);
  std::size_t count(const std::string& name, std::size_t fallback, std::size_t least, std::size_t most,
                    std::string meaning);
  bool flag(const std::string& name, bool fallback, std::string meaning);
  /// Separated by commas. Each comes once.
  std::vector<std::size_t> counts(const std::string& name, const std::vector<std::size_t>& fallback, std::size_t most);

  void show(Setting setting) { shown_.push_back(std::move(setting)); }
  void warn(const std::string& text) { warnings_.push_back("warning: " + text); }
  /// Unless it has been read: warns if it is set, and treats it as unset from now on. `why` completes "has no effect".
  void decline(const std::string& name, std::string_view why);

  [[nodiscard]] const transferbench::VariableNames& taken() const { return taken_; }
  [[nodiscard]] const std::vector<Setting>& shown() const { return shown_; }
  /// Adds the warnings, and a remark for each variable that applied.
  void record(Description& description) const;

 private:
  transferbench::VariableNames taken_;
  transferbench::VariableNames declined_;
  std::vector<Setting> shown_;
  std::vector<std::string> warnings_;
  std::vector<std::string> applied_;
};

}  // namespace xferlab::dropin::tb
