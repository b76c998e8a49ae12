#include "cli/as_command.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <unistd.h>

#include <filesystem>

#include "api/jobs/files.hpp"
#include "base/environment.hpp"
#include "cli/interrupts.hpp"
#include "cli/kept_rows.hpp"
#include "cli/launch.hpp"
#include "cli/output.hpp"
#include "cli/preparation.hpp"
#include "interop/dropin.hpp"
#include "interop/exporters.hpp"
#include "planner/planner.hpp"
#include "reporter/description_writer.hpp"
#include "reporter/progress_bar.hpp"

namespace xferlab::cli {
namespace {

class AsCommand {
 public:
  explicit AsCommand(const interop::dropin::DropIn& drop_in) : drop_in_(&drop_in) {
    // A script that calls a link cannot pass --machine.
    if (const auto name = environment_variable("XFERLAB_MACHINE"); name && !name->empty()) options_.machine = *name;
  }

  int execute(std::span<const std::string> arguments) {
    const interop::dropin::Invocation invocation{without_own_flags(arguments),
                                                 [this]() -> const Topology& { return machine()->topology(); }};
    Outputs outputs(options_, reporter::kResultsFormats);
    const interop::dropin::Answer answer = drop_in_->answer(invocation);
    if (const auto* benchmark = std::get_if<interop::dropin::Benchmark>(&answer)) {
      for (const auto& warning : benchmark->description.warnings) print_error(printable(warning));
      if (!describes_) return run(*benchmark, outputs);
      warn_of_idle_outputs();
      print_output(reporter::description_yaml(benchmark->description));
      return 0;
    }
    const auto& reply = std::get<interop::dropin::Reply>(answer);
    if (describes_ && reply.exit_code == 0) throw InputError("--describe: these arguments measure nothing");
    warn_of_idle_outputs();
    print_output(reply.output);
    for (const auto& line : reply.messages) print_error(printable(line));
    return reply.exit_code;
  }

 private:
  std::vector<std::string> without_own_flags(std::span<const std::string> arguments) {
    std::vector<std::string> others;
    for (std::size_t i = 0; i < arguments.size(); ++i) {
      const std::string& word = arguments[i];
      const std::string flag = word.substr(0, word.find('='));
      const auto value = [&] {
        std::string text;
        if (flag != word) {
          text = word.substr(flag.size() + 1);
        } else if (++i < arguments.size()) {
          text = arguments[i];
        }
        if (text.empty()) throw InputError(flag + " needs a value");
        return text;
      };
      if (flag == "--machine") {
        options_.machine = value();
      } else if (flag == "--output" || word == "-o") {
        options_.outputs.push_back(value());
      } else if (word == "--describe") {
        describes_ = true;
      } else {
        others.push_back(word);
      }
    }
    return others;
  }

  const std::shared_ptr<machine::Machine>& machine() {
    if (!machine_) {
      machine_ = open_named_machine(options_);
      for (const auto& warning : machine_->topology().warnings) print_error(printable(warning));
    }
    return machine_;
  }

  void warn_of_idle_outputs() const {
    if (!options_.outputs.empty()) print_error("warning: nothing is measured, so --output has no effect");
  }

  int run(const interop::dropin::Benchmark& benchmark, Outputs& outputs) {
    jobs::Job job{
        benchmark.description, {}, machine(), planner::plan_run(benchmark.description, machine()->topology())};
    for (planner::PlannedCase& planned : job.planned.cases)
      planned.keeps_transfer_samples = benchmark.needs_transfer_samples;
    KeptRows kept(options_, jobs::start_results(job));
    const reporter::ProgressBar bar;
    const auto keep = [&](const CaseResult& row) { benchmark.time_each ? kept.add_pass(row) : kept.add(row); };
    jobs::RunOptions run{.on_progress = bar.observer(), .on_result = keep};
    if (benchmark.time_each) run.duration = *benchmark.time_each * static_cast<double>(job.planned.cases.size());
    Results results = jobs::run_job(job, catch_interrupts(), run);
    bar.clear();

    const interop::dropin::Reply reply = benchmark.report(results);
    results.findings.insert(results.findings.end(), reply.findings.begin(), reply.findings.end());
    outputs.spare_if_nothing_ran(results);
    const analysis::ExitCode written = KeptRows::hand_over(std::array{&kept}, [&] {
      outputs.write([&](reporter::Format format) {
        return outputs.prints(format) ? reply.output : interop::format_results(results, format);
      });
    });
    for (const auto& line : reply.messages) print_error(printable(line));
    if (results.interrupted) {
      print_error("interrupted after " + counted(results.cases.size(), "case"));
      return static_cast<int>(analysis::ExitCode::interrupted);
    }
    return written == analysis::ExitCode::fine ? reply.exit_code : drop_in_->error_code;
  }

  const interop::dropin::DropIn* drop_in_;
  Options options_;
  bool describes_ = false;
  std::shared_ptr<machine::Machine> machine_;
};

std::string program_names() {
  const std::vector<std::string> names = interop::dropin::drop_in_names();
  return fmt::format("{} or {}", fmt::join(names.begin(), names.end() - 1, ", "), names.back());
}

int act_as(const interop::dropin::DropIn& drop_in, std::span<const std::string> arguments) {
  try {
    return AsCommand(drop_in).execute(arguments);
  } catch (const std::exception& error) {
    if (!drop_in.error_mark.empty()) {
      for (std::string_view mark = drop_in.error_mark; const auto line : split(error.what(), '\n'))
        print_error(std::string(std::exchange(mark, {})) + printable(line));
      return drop_in.error_code;
    }
    const bool has_text = drop_in.error_text != nullptr;
    if (has_text) jobs::write_all(STDOUT_FILENO, drop_in.error_text(error));
    // One terminal would show it twice.
    if (!has_text || isatty(STDOUT_FILENO) == 0) report_exception(error);
    return drop_in.error_code;
  }
}

}  // namespace

std::optional<int> act_as_another(std::span<const std::string> arguments) {
  if (arguments.empty()) return std::nullopt;
  if (const auto* linked = interop::dropin::find_drop_in(std::filesystem::path(arguments.front()).filename().string()))
    return act_as(*linked, arguments.subspan(1));
  if (arguments.size() < 2 || arguments[1] != "as") return std::nullopt;
  std::vector rest(arguments.begin() + 2, arguments.end());
  // The usage shows xferlab's own flags before the name.
  auto name = rest.begin();
  while (name != rest.end() && name->starts_with('-')) {
    if (*name == "--help" || *name == "-h") return std::nullopt;
    const bool has_value = *name == "--machine" || *name == "--output" || *name == "-o";
    std::ranges::advance(name, has_value ? 2 : 1, rest.end());
  }
  if (name == rest.end()) throw InputError("'as' needs the name of a program: " + program_names());
  const auto* named = interop::dropin::find_drop_in(*name);
  if (named == nullptr)
    throw InputError(
        fmt::format("as: unknown program '{}'{}", *name, suggestion(*name, interop::dropin::drop_in_names())));
  rest.erase(name);
  return act_as(*named, rest);
}

CommandHelp as_command_help() {
  return {"as",
          "Take another benchmark's arguments, and print its output; so does a link with its name",
          {{"PROGRAM", "", program_names()},
           {"ARGS", "", "That program's own arguments"},
           {"--machine", "MACHINE", "local, or a simulated machine, as for 'run'; XFERLAB_MACHINE sets the default"},
           {"--output", "FILE", "Also save xferlab's results, in the format of the extension; repeatable"},
           {"--describe", "", "Print the description that the arguments make, and run nothing"}}};
}

}  // namespace xferlab::cli
