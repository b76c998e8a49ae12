#pragma once

// xferlab as a library: load a description, plan it, run it, read the results. Link xferlab::xferlab.
//
// Settings, columns and formats have the names that the program gives them. A plan runs on one machine, and one thread
// at a time may use it.

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "xferlab/error.hpp"

#pragma GCC visibility push(default)

namespace xferlab::api {

std::string version();

class Description {
 public:
  /// A YAML, JSON or TransferBench file, or a preset.
  static Description load(const std::string& what);
  /// The same from text. Errors are located in `name`, and paths are relative to it.
  static Description parse(const std::string& text, const std::string& name = "description");

  /// Overrides a setting in every test, as --set does. The value is YAML.
  Description& set(const std::string& key, const std::string& value);
  /// Keeps this test, and any others named so, as --only does.
  Description& only(const std::string& test);

 private:
  friend class BoundPlan;
  friend class Plan;
  struct State;
  explicit Description(std::shared_ptr<const State> state) : state_(std::move(state)) {}
  std::shared_ptr<const State> state_;
};

/// Nothing, a flag, a count, a number or a text.
using Cell = std::variant<std::monostate, bool, std::uint64_t, double, std::string>;

/// One case: its columns, and its samples. Asking for a column that does not exist throws Error.
class Row {
 public:
  /// The same for all rows of one run: the columns of results, and then the settings.
  [[nodiscard]] const std::vector<std::string>& columns() const;
  [[nodiscard]] Cell cell(const std::string& column) const;
  /// Empty where the case has no such value.
  [[nodiscard]] std::string text(const std::string& column) const;
  /// Nothing where the case has no such number. Only a case that is ok has times and rates.
  [[nodiscard]] std::optional<double> number(const std::string& column) const;
  [[nodiscard]] bool ok() const { return text("status") == "ok"; }
  /// The times of its runs in microseconds, by round.
  [[nodiscard]] const std::vector<std::vector<double>>& samples_us() const;

 private:
  friend class Results;
  struct State;
  explicit Row(std::shared_ptr<const State> state) : state_(std::move(state)) {}
  std::shared_ptr<const State> state_;
};

class Results {
 public:
  /// Results that were saved as JSON.
  static Results load(const std::string& path);

  [[nodiscard]] std::vector<Row> rows() const;
  /// What the program would exit with after this run.
  [[nodiscard]] Outcome outcome() const;
  /// The verdict in a line, as it leads the table.
  [[nodiscard]] std::string summary() const;
  /// table, csv, json, md, html, dma-latte or transferbench.
  [[nodiscard]] std::string render(const std::string& format = "table") const;
  /// As JSON, replacing the file in one step.
  void save(const std::string& path) const;

 private:
  friend class Plan;
  struct State;
  explicit Results(std::shared_ptr<const State> state) : state_(std::move(state)) {}
  std::shared_ptr<const State> state_;
};

class Plan {
 public:
  /// `machine` is what --machine takes.
  explicit Plan(const Description& description, const std::string& machine = "local");

  [[nodiscard]] std::vector<std::string> case_ids() const;
  /// Buffers, queues and commands, as table, json or md.
  [[nodiscard]] std::string render(const std::string& format = "table") const;
  /// Measures and validates every case. It installs no signal handler, leaves the calling thread's GPU and processors
  /// as they are, and can be called again.
  [[nodiscard]] Results run() const;

 private:
  struct State;
  std::shared_ptr<const State> state_;
};

}  // namespace xferlab::api

#pragma GCC visibility pop
