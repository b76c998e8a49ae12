#include "xferlab/xferlab.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "analysis/outcome.hpp"
#include "api/description_state.hpp"
#include "api/jobs/files.hpp"
#include "api/jobs/job.hpp"
#include "api/own_thread.hpp"
#include "api/public_errors.hpp"
#include "base/text.hpp"
#include "executor/engines/catalog.hpp"
#include "interop/exporters.hpp"
#include "interop/importers.hpp"
#include "interop/transferbench/config.hpp"
#include "machine/open_machine.hpp"
#include "parser/keys.hpp"
#include "parser/results_file.hpp"
#include "reporter/plan_report.hpp"
#include "reporter/rows.hpp"

namespace xferlab::api {
namespace {

template <class Action>
auto with_engines(const Action& action) {
  executor::register_builtin_engines();
  return with_public_errors(action);
}

/// So that a mistake is thrown by the call that made it. A TransferBench file can be read only for a machine.
jobs::JobRequest checked(jobs::JobRequest request) {
  const bool needs_machine = interop::transferbench::is_config(*request.source);
  xferlab::Description description = needs_machine ? xferlab::Description{} : interop::read_description(request.source);
  interop::apply_overrides(description, request.overrides);
  if (!needs_machine) parser::keep_only(description, request.only);
  return request;
}

/// A setting is a column even in results that were saved before it existed.
std::vector<std::string> columns_of(const xferlab::Results& results) {
  std::vector<std::string> names;
  std::set<std::string> seen{""};
  const auto add = [&](const std::string& name) {
    if (seen.insert(name).second) names.push_back(name);
  };
  for (const ResultColumn& column : all_columns()) add(std::string(column.name));
  for (const Key& key : parser::all_keys()) add(parser::setting_column(key.name));
  for (const char* name : {"placement", "pair"}) add(name);
  for (const CaseResult& one : results.cases) {
    for (const Field& field : one.info.columns()) add(field.name);
  }
  return names;
}

}  // namespace

struct Row::State {
  std::shared_ptr<const std::vector<std::string>> columns;
  std::vector<Field> fields;  // of those that this case has
  std::vector<std::vector<double>> samples_us;
};

struct Results::State {
  xferlab::Results results;
};

struct Plan::State {
  jobs::Job job;
};

std::string version() { return XFERLAB_VERSION; }

Description Description::load(const std::string& what) {
  return with_engines([&] {
    return Description(std::make_shared<State>(State{checked({interop::description_source(what), {}, {}})}));
  });
}

Description Description::parse(const std::string& text, const std::string& name) {
  return with_engines(
      [&] { return Description(std::make_shared<State>(State{checked({parser::make_source(name, text), {}, {}})})); });
}

Description& Description::set(const std::string& key, const std::string& value) {
  jobs::JobRequest request = state_->request;
  request.overrides.push_back(key + "=" + value);
  state_ = with_engines([&] { return std::make_shared<State>(State{checked(request)}); });
  return *this;
}

Description& Description::only(const std::string& test) {
  jobs::JobRequest request = state_->request;
  request.only.push_back(test);
  state_ = with_engines([&] { return std::make_shared<State>(State{checked(request)}); });
  return *this;
}

const std::vector<std::string>& Row::columns() const { return *state_->columns; }

Cell Row::cell(const std::string& column) const {
  if (std::ranges::find(columns(), column) == columns().end())
    throw BadCall(fmt::format("there is no column '{}'{}", column, suggestion(column, columns())));
  return field_value(state_->fields, column);
}

std::string Row::text(const std::string& column) const { return to_string(cell(column)); }

std::optional<double> Row::number(const std::string& column) const { return as_number(cell(column)); }

const std::vector<std::vector<double>>& Row::samples_us() const { return state_->samples_us; }

Results Results::load(const std::string& path) {
  return with_engines([&] { return Results(std::make_shared<State>(State{parser::ResultsReader().read_file(path)})); });
}

std::vector<Row> Results::rows() const {
  const auto columns = std::make_shared<const std::vector<std::string>>(columns_of(state_->results));
  std::vector<Row> rows;
  for (const auto& row : analysis::make_rows(state_->results)) {
    auto state = std::make_shared<Row::State>(Row::State{columns, reporter::row_fields(row), {}});
    std::ranges::copy(row.result->info.columns(), std::back_inserter(state->fields));
    for (const auto& round : row.result->rounds) state->samples_us.push_back(round.samples_us);
    rows.push_back(Row(std::move(state)));
  }
  return rows;
}

Outcome Results::outcome() const {
  switch (analysis::outcome_of(state_->results).code) {
    case analysis::ExitCode::fine:
      return Outcome::fine;
    case analysis::ExitCode::regression:
      return Outcome::regression;
    case analysis::ExitCode::bad_input:
      return Outcome::bad_input;
    case analysis::ExitCode::wrong_data:
      return Outcome::wrong_data;
    case analysis::ExitCode::interrupted:
      return Outcome::interrupted;
    case analysis::ExitCode::could_not_run:
      break;
  }
  return Outcome::could_not_run;
}

std::string Results::summary() const {
  return (state_->results.machine.simulated ? "SIMULATED: " : "") + analysis::outcome_of(state_->results).summary;
}

std::string Results::render(const std::string& format) const {
  return with_engines([&] {
    return interop::format_results(state_->results, reporter::format_named(format, reporter::kResultsFormats));
  });
}

void Results::save(const std::string& path) const {
  with_engines([&] { jobs::replace_file(path, reporter::results_json(state_->results)); });
}

Plan::Plan(const Description& description, const std::string& machine)
    : state_(with_engines([&] {
        return made_on_own_thread([&] {
          return std::make_unique<State>(
              State{jobs::plan_job(description.state_->request, jobs::keep_if_stuck(machine::open_machine(machine)))});
        });
      })) {}

std::vector<std::string> Plan::case_ids() const {
  std::vector<std::string> ids;
  ids.reserve(state_->job.planned.cases.size());
  for (const auto& planned : state_->job.planned.cases) ids.push_back(planned.info.id);
  return ids;
}

std::string Plan::render(const std::string& format) const {
  const Topology& topology = state_->job.machine->topology();
  return with_engines([&] {
    return reporter::format_plan({state_->job.planned, topology, record_machine(topology)},
                                 reporter::format_named(format, reporter::kPageFormats));
  });
}

Results Plan::run() const {
  const StopFlag never = false;
  const auto measure = [&] { return jobs::run_job(state_->job, never); };
  return with_engines(
      [&] { return Results(std::make_shared<Results::State>(Results::State{on_own_thread(measure)})); });
}

}  // namespace xferlab::api
