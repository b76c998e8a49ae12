#include <fmt/format.h>
#include <fmt/ranges.h>

#include <CLI/CLI.hpp>
#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <map>

#include "api/jobs/job.hpp"
#include "api/jobs/worker.hpp"
#include "cli/as_command.hpp"
#include "cli/launch.hpp"
#include "cli/manual.hpp"
#include "cli/option_values.hpp"
#include "cli/output.hpp"
#include "cli/reference.hpp"
#include "executor/engines/catalog.hpp"
#include "machine/runtime_variables.hpp"
#include "model/columns.hpp"
#include "model/limits.hpp"
#include "parser/hardware.hpp"
#include "parser/keys.hpp"
#include "parser/presets.hpp"

namespace xferlab::cli {
namespace {

constexpr const char* kThresholdHelp = "The smallest change in time that matters (default: 3%)";

/// As --help lists the commands.
constexpr auto kJobs =
    std::to_array<std::pair<const char*, std::string_view>>({{"Measure", "run tune as"},
                                                             {"Judge saved results", "compare trend report"},
                                                             {"Find out why", "explain doctor topology decode"},
                                                             {"Predict", "calibrate"},
                                                             {"Write descriptions", "presets keys plan convert schema"},
                                                             {"Set up", "completion man"}});

class CommandLine {
 public:
  CommandLine() {
    app_.set_version_flag("--version", "xferlab " XFERLAB_VERSION);
    app_.require_subcommand(0, 1);

    CLI::App& run = add("run", "Run a description or a preset", run_command);
    takes_description(run);
    takes_output(run, reporter::kResultsFormats);
    takes_verbose(run);
    repeatable(run, "--baseline", "RESULTS", options_.baseline, "Saved results that this run must not be slower than");
    run.add_flag("--fleet", options_.fleet, "Under mpirun or srun: run it on every node by itself, and rank the nodes");
    takes_threshold(run,
                    "The smallest change that matters: in time, against --baseline (default: 3%); in rate, among the "
                    "nodes of --fleet (default: 10%)");
    run.add_option("--trace", options_.trace, "Write a timeline of queues, commands and signals for Perfetto")
        ->type_name("FILE");

    run.add_option("--processes", options_.processes, "Repeat the run in so many fresh processes, as a gate needs")
        ->type_name("N")
        ->check(CLI::Range(std::size_t{1}, limits::kProcesses));
    takes_time(run, "--duration", options_.duration, "Repeat the cases for so long, as in 10min");
    takes_time(run, "--deadline", options_.deadline, "Fail, with the rows so far, once so long has passed");
    takes_strict(run);
    run.add_option(std::string(jobs::kWorkerOption), options_.supervisor_socket)->group("");

    add_compare();
    add_trend();
    add_diagnostics();

    CLI::App& tune = add(
        "tune", "Find the best settings for each size; --output FILE.yaml writes them as a description", tune_command);
    takes_description(tune);
    takes_output(tune, reporter::kTuningFormats);

    CLI::App& plan = add("plan", "Show buffers, queues and commands without running", plan_command);
    takes_description(plan);
    takes_output(plan, reporter::kPageFormats);
    plan.add_flag("--packets", options_.packets, "Add the words of each SDMA ring");
    plan.add_flag("-v,--verbose", options_.verbose, "List every command, even of a plan that is long");
    plan.add_option("--node", options_.node, "Of a cluster's plan, show only this node's part")->type_name("N");

    CLI::App& report = add("report", "Show saved results in another format, or rank a fleet's", report_command);
    report.add_option("RESULTS", options_.operands, "Results saved as JSON; with --fleet, several or a folder")
        ->required();
    report.add_flag("--fleet", options_.fleet, "Take each host's newest file, and rank the nodes");
    report.add_option("--hosts", options_.hosts, "With --fleet: a list of the hosts that must have results")
        ->type_name("FILE");
    takes_time(report, "--max-age", options_.max_age, "With --fleet: fail a host whose results are older, as in 2d");
    takes_threshold(report, "With --fleet: the smallest shortfall in rate that matters (default: 10%)");
    takes_strict(report);
    takes_output(report, reporter::kResultsFormats);
    takes_verbose(report);

    CLI::App& convert = add("convert", "Write any description as plain transfers", convert_command);
    takes_description(convert);
    takes_output(convert, reporter::kDescriptionFormats);

    add_as();

    add("presets", "List the presets, or print one", presets_command)
        .add_option("NAME", options_.what, "The preset to print");
    add("keys", "List the keys of a description, with their defaults", keys_command);

    add("schema", "Print the JSON Schema of a description, for editors", schema_command);

    CLI::App& topology = add("topology", "Show the machine, and why an engine is missing", topology_command);
    takes_machine(topology);
    takes_output(topology, reporter::kPageFormats);

    CLI::App& decode = add("decode", "Show a dump of an SDMA ring as packets", decode_command);
    decode.add_option("FILE", options_.what, "Hexadecimal 32-bit words; - is standard input")->required();
    decode.add_option("--dialect", options_.dialect, "gfx9 (default) or gfx1250");
    add("completion", "Print the completions for a shell", nullptr)
        .add_option("SHELL", options_.what, "bash, zsh or fish")
        ->required();
    const std::vector<std::string> man_formats{"man", "md"};
    takes_format(add("man", "Print the manual page, as in: xferlab man | man -l -", nullptr), "", man_formats)
        .check(CLI::IsMember(man_formats));
    sort_by_job();
    app_.footer(help_footer());
  }

  analysis::ExitCode execute(int argc, char** argv) {
    options_.arguments.assign(argv, argv + argc);
    if (argc > 1) reject_unknown_command(argv[1]);
    try {
      app_.parse(argc, argv);
    } catch (const CLI::ParseError& error) {
      reject_bare_setting();
      if (dynamic_cast<const CLI::CallForHelp*>(&error) != nullptr) describe_machines();
      return app_.exit(error) == 0 ? analysis::ExitCode::fine : analysis::ExitCode::bad_input;
    }
    for (const auto& [command, action] : actions_) {
      if (!command->parsed()) continue;
      const std::string name = command->get_name();
      if (action != nullptr)
        return launch({name, action, command->get_option_no_throw("--machine") != nullptr}, options_);
      describe_machines();
      if (name != "man") {
        print_output(completions(described(), options_.what));
      } else {
        print_output(options_.format == "md" ? reporter::page_as_markdown(reference_page(described()))
                                             : man_page(described()));
      }
      return analysis::ExitCode::fine;
    }
    print_error(app_.help());
    return analysis::ExitCode::bad_input;
  }

 private:
  using Action = analysis::ExitCode (*)(const Options&);

  CLI::App& add(const std::string& name, const std::string& help, Action action) {
    return *actions_.emplace_back(app_.add_subcommand(name, help), action).first;
  }

  void sort_by_job() {
    auto next = actions_.begin();
    for (const auto& [job, names] : kJobs) {
      for (const auto name : split(names, ' ')) {
        std::iter_swap(next, std::ranges::find(actions_, app_.get_subcommand(std::string(name)),
                                               &decltype(actions_)::value_type::first));
        (next++)->first->group(job);
      }
    }
  }

  [[nodiscard]] ProgramHelp described() const {
    ProgramHelp program{app_.get_description(), {}};
    for (const auto& [command, action] : actions_) {
      CommandHelp& help = program.commands.emplace_back(
          CommandHelp{command->get_name(), command->get_description(), {}, command->get_group()});
      for (const CLI::Option* option : command->get_options()) {
        const std::string name = option->get_name();
        const std::string value =
            option->get_expected_min() == 0 || option->get_positional() ? "" : option->get_type_name();
        if (name != "--help" && !option->get_group().empty())
          help.options.push_back({name, value.substr(0, value.find(':')), option->get_description(),
                                  choices_.contains(option) ? choices_.at(option) : std::vector<std::string>{}});
      }
    }
    return program;
  }

  void add_compare() {
    CLI::App& compare = add("compare", "Say whether B is slower than A", compare_command);
    compare
        .add_option("A_AND_B", options_.operands,
                    "Each a description, a preset, a log, or saved results: a file, a folder or a,b,c")
        ->required();
    compare.add_option("--vs", options_.versus, "The files of B; all those before it are then A's");
    takes_settings(compare);
    for (const auto& [suffix, name, side] : {std::tuple("-a", "A", &options_.a), std::tuple("-b", "B", &options_.b)}) {
      repeatable(compare, std::string("--set") + suffix, "KEY=VALUE", side->overrides,
                 std::string("Override a setting for ") + name);
      compare.add_option(std::string("--machine") + suffix, side->machine, std::string("The machine of ") + name)
          ->type_name("MACHINE");
    }
    takes_threshold(compare, kThresholdHelp);
    takes_strict(compare);
    compare.add_flag("--fleet", options_.fleet, "Read two folders as fleets, even if their files record no host");
    compare.add_flag("--by-name", options_.by_name, "Also judge partners that do different work");
    compare.add_flag("-v,--verbose", options_.verbose, "List every row, with both of its intervals");
    compare
        .add_option("--rounds", options_.rounds,
                    "Run this many rounds, made even, not 8 and then more for rows in doubt")
        ->check(CLI::Range(2, 100000));
    takes_output(compare, reporter::kVerdictFormats);
  }

  void add_diagnostics() {
    CLI::App& explain = add("explain", "Run cases, and say why each takes its time", explain_command);
    takes_description(explain);
    takes_output(explain, reporter::kExplanationFormats);
    explain.add_flag("-v,--verbose", options_.verbose, "List every part and every step");

    CLI::App& doctor =
        add("doctor", "Look for links and settings that slow transfers; it changes nothing", doctor_command);
    takes_machine(doctor);
    takes_output(doctor, reporter::kCheckupFormats);

    CLI::App& calibrate =
        add("calibrate", "Measure this machine briefly, and write a machine file that simulates it", calibrate_command);
    takes_machine(calibrate);
    takes_output(calibrate, reporter::kDescriptionFormats);
  }

  /// Only for its help, and for the error if no program is named.
  void add_as() {
    const CommandHelp help = as_command_help();
    CLI::App& command = add(help.name, help.help, nullptr);
    for (const auto& [name, value, text, choices] : help.options) {
      if (name.starts_with('-') && value.empty()) {
        command.add_flag(name)->description(text);
      } else {
        command.add_option(name)->description(text)->type_name(value)->required(name == "PROGRAM");
      }
    }
  }

  void add_trend() {
    CLI::App& trend =
        add("trend", "Say whether, and since which run, each case of saved runs has changed", trend_command);
    trend.add_option("RESULTS", options_.operands, "Results saved as JSON: files, or a folder")->required();
    repeatable(trend, "--only", "TEST", options_.only, "Keep only this test");
    takes_threshold(trend, kThresholdHelp);
    takes_strict(trend);
    takes_output(trend, reporter::kVerdictFormats);
  }

  void reject_unknown_command(const std::string& word) const {
    std::vector<std::string> names;
    for (const auto& [command, action] : actions_) {
      if (command->get_name() == word) return;
      names.push_back(command->get_name());
    }
    if (std::error_code ignored; parser::find_preset(word) || std::filesystem::is_regular_file(word, ignored))
      throw InputError(fmt::format("unknown command '{0}'; to run it, type: xferlab run {0}", word));
    if (!word.starts_with('-')) throw InputError("unknown command '" + word + "'" + suggestion(word, names));
  }

  void reject_bare_setting() const {
    for (const CLI::App* command : app_.get_subcommands()) {
      const auto left_over = command->remaining();
      if (left_over.empty() || command->get_option_no_throw("--set") == nullptr) continue;
      std::string name = left_over.front().substr(0, left_over.front().find('='));
      name = folded(name.erase(0, name.find_first_not_of('-')));
      if (parser::find_key(name) != nullptr) throw InputError("a setting is given as: --set " + name + "=VALUE");
    }
  }

  /// One value at a time, so that CLI11 does not take a YAML list apart.
  static void repeatable(CLI::App& command, const std::string& name, const std::string& value,
                         std::vector<std::string>& values, const std::string& help) {
    command.add_option(name, values, help + "; repeatable")->allow_extra_args(false)->type_name(value);
  }

  void takes_machine(CLI::App& command) { command.add_option("--machine", options_.machine)->type_name("MACHINE"); }

  /// Called only where help is shown, since it reads the hardware file.
  void describe_machines() {
    const std::vector<std::string> names = parser::hardware().board_names();
    const std::string help =
        fmt::format("local (default); a simulated {} or {}; a machine file; or a saved KFD topology folder",
                    fmt::join(names.begin(), names.end() - 1, ", "), names.back());
    for (const auto& [command, action] : actions_) {
      CLI::Option* option = command->get_option_no_throw("--machine");
      if (option != nullptr && option->get_description().empty()) option->description(help);
    }
  }

  void takes_description(CLI::App& command) {
    command.add_option("WHAT", options_.what, "A YAML, JSON or TransferBench file, a profiler's trace, or a preset");
    command.add_option("--line", options_.line, "One TransferBench line instead, such as '1 4 (G0->G0->G1)'");
    takes_settings(command);
  }

  void takes_settings(CLI::App& command) {
    repeatable(command, "--set", "KEY=VALUE", options_.overrides,
               "Override a setting in every test (see 'xferlab keys')");
    command
        .add_option_function<std::vector<std::string>>(
            "--var",
            [this](const std::vector<std::string>& given) {
              for (const std::string& one : given) options_.overrides.push_back(one.starts_with('$') ? one : "$" + one);
            },
            "Replace the range of a name in a test's 'each'; a list sweeps")
        ->type_name("NAME=VALUE")
        ->allow_extra_args(false);
    repeatable(command, "--only", "TEST", options_.only, "Keep only this test");
    takes_machine(command);
  }

  /// The first of two or more names is the default.
  CLI::Option& takes_format(CLI::App& command, std::string_view lead, const std::vector<std::string>& names) {
    std::string help = fmt::format("{}{} (default)", lead, names.front());
    for (const std::string& name : std::span(names).subspan(1)) help += (&name == &names.back() ? " or " : ", ") + name;
    CLI::Option* option = command.add_option("--format", options_.format, help)->type_name("FORMAT");
    choices_[option] = names;
    return *option;
  }

  void takes_output(CLI::App& command, std::span<const reporter::Format> formats) {
    takes_format(command, "Of standard output: ", reporter::format_names(formats));
    repeatable(command, "-o,--output", "FILE", options_.outputs, "Also write a file, in the format of its extension");
  }

  void takes_threshold(CLI::App& command, const std::string& help) {
    command.add_option("--threshold", options_.threshold, help)->type_name("PERCENT");
  }

  /// An empty time, as an unset variable gives, must not pass for no limit.
  static void takes_time(CLI::App& command, const std::string& name, std::string& time, const std::string& help) {
    command.add_option(name, time, help)->type_name("TIME")->each([name](const std::string& text) {
      read_time(name, text);
    });
  }

  void takes_strict(CLI::App& command) {
    command.add_flag("--strict", options_.strict, "Also fail on rows that are inconclusive or unmatched");
  }

  void takes_verbose(CLI::App& command) {
    command.add_flag("-v,--verbose", options_.verbose,
                     "Show a row for each case, with every figure and note, and the environment");
    const auto is_column = [](const std::string& name) {
      if (find_column(name) != nullptr) return std::string();
      std::vector<std::string> names;
      names.reserve(all_columns().size());
      for (const ResultColumn& column : all_columns()) names.emplace_back(column.name);
      return "results have no column '" + printable(name) + "'" + suggestion(name, names);
    };
    command
        .add_option("--columns", options_.columns, "Show a row for each case, with these figures, as in time_us,p99_us")
        ->delimiter(',')
        ->allow_extra_args(false)
        ->check(is_column)
        ->type_name("NAMES");
  }

  CLI::App app_{
      "Describe GPU transfers in a short file; xferlab runs them, proves that the bytes arrived, and times them.",
      "xferlab"};
  Options options_;
  std::vector<std::pair<CLI::App*, Action>> actions_;
  std::map<const CLI::Option*, std::vector<std::string>> choices_;
};

int guarded_main(int argc, char** argv) {
  try {
    if (const auto code = act_as_another(std::vector<std::string>(argv, argv + argc))) return *code;
    return static_cast<int>(CommandLine().execute(argc, argv));
  } catch (const std::exception& error) {
    return static_cast<int>(report_exception(error));
  }
}

}  // namespace
}  // namespace xferlab::cli

int main(int argc, char** argv) {
  // A closed pipe, or a file over the size limit, becomes an error after the other outputs are written.
  for (const int signal : {SIGPIPE, SIGXFSZ}) static_cast<void>(std::signal(signal, SIG_IGN));
  xferlab::machine::set_runtime_variables();
  xferlab::executor::register_builtin_engines();
  const int code = xferlab::cli::guarded_main(argc, argv);
  if (xferlab::jobs::a_machine_is_stuck()) std::_Exit(code);
  return code;
}
