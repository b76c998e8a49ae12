#include <CLI/CLI.hpp>
#include <csignal>
#include <cstdlib>

#include "cli/commands.hpp"
#include "cli/job.hpp"
#include "cli/output.hpp"

namespace xferlab {
namespace {

constexpr const char* kExamples = R"(
Examples:
  xferlab run all-gather                          a preset, on this machine
  xferlab run ag --set size=1MiB --set ranks=4    the same, with other settings
  xferlab run ag --machine mi300x                 the same on a simulated 8 x MI300X
  xferlab run my.yaml --output results.json       a description, with its results saved
  xferlab plan my.yaml                            its queues and commands, without running
  xferlab report results.json --format csv        saved results in another format
  xferlab compare old.json new.json               is anything slower? Exit 1 if so
  xferlab compare my.yaml --set-b prelaunch=true  two configurations, run interleaved
  xferlab tune ag --output tuned.yaml             the best settings for each size
  xferlab run healthcheck --output health.html    find a slow link, with pictures
  xferlab presets p2p > my.yaml                   a description to start from

Exit codes: 0 fine, 1 regression, 2 bad input, 3 wrong data, 4 could not run, 130 interrupted.)";

class CommandLine {
 public:
  CommandLine() {
    app_.set_version_flag("--version", "xferlab " XFERLAB_VERSION);
    app_.require_subcommand(0, 1);
    const std::string results_formats =
        "table (default), csv, json, md, html, dma-latte, transferbench or transferbench-csv";
    const std::string page_formats = "table (default), json or md";

    CLI::App& run = add("run", "Run a description or a preset", run_command);
    takes_description(run);
    takes_output(run, results_formats);
    takes_verbose(run);
    repeatable(run, "--baseline", "RESULTS", options_.baseline, "Saved results that this run must not be slower than");
    takes_threshold(run);
    run.add_option("--trace", options_.trace, "Write a timeline of queues, commands and signals for Perfetto")
        ->type_name("FILE");

    add_compare();

    CLI::App& tune = add(
        "tune", "Find the best settings for each size; --output FILE.yaml writes them as a description", tune_command);
    takes_description(tune);
    takes_output(tune, "table (default), csv, json, md, html or yaml");

    CLI::App& plan = add("plan", "Show buffers, queues and commands without running", plan_command);
    takes_description(plan);
    takes_output(plan, page_formats);
    plan.add_flag("--packets", options_.packets, "Add the words of each SDMA ring");

    CLI::App& report = add("report", "Show saved results in another format", report_command);
    report.add_option("RESULTS", options_.what, "Results saved as JSON")->required();
    takes_output(report, results_formats);
    takes_verbose(report);

    CLI::App& convert = add("convert", "Write any description as plain transfers", convert_command);
    takes_description(convert);
    takes_output(convert, "yaml (default) or json");

    add("presets", "List the presets, or print one", presets_command)
        .add_option("NAME", options_.what, "The preset to print");
    add("keys", "List the keys of a description, with their defaults", keys_command);

    add("schema", "Print the JSON Schema of a description, for editors", schema_command);

    CLI::App& topology = add("topology", "Show the machine, and why an engine is missing", topology_command);
    takes_machine(topology);
    takes_output(topology, page_formats);

    CLI::App& decode = add("decode", "Show a dump of an SDMA ring as packets", decode_command);
    decode.add_option("FILE", options_.what, "Hexadecimal 32-bit words; - is standard input")->required();
    decode.add_option("--dialect", options_.dialect, "gfx9 (default) or gfx1250");
    app_.footer(kExamples);
  }

  ExitCode execute(int argc, char** argv) {
    if (argc > 1) reject_unknown_command(argv[1]);
    try {
      app_.parse(argc, argv);
    } catch (const CLI::ParseError& error) {
      return app_.exit(error) == 0 ? ExitCode::fine : ExitCode::bad_input;
    }
    for (const auto& [command, action] : actions_) {
      if (command->parsed()) return action(options_);
    }
    print_error(app_.help());
    return ExitCode::bad_input;
  }

 private:
  using Action = ExitCode (*)(const Options&);

  CLI::App& add(const std::string& name, const std::string& help, Action action) {
    return *actions_.emplace_back(app_.add_subcommand(name, help), action).first;
  }

  void add_compare() {
    CLI::App& compare = add("compare", "Say whether B is slower than A", compare_command);
    compare
        .add_option("A_AND_B", options_.operands,
                    "Each a description, a preset, or saved results: a file, a folder or a,b,c")
        ->required();
    compare.add_option("--vs", options_.versus, "The files of B; all those before it are then A's");
    takes_settings(compare);
    for (const auto& [suffix, name, side] : {std::tuple("-a", "A", &options_.a), std::tuple("-b", "B", &options_.b)}) {
      repeatable(compare, std::string("--set") + suffix, "KEY=VALUE", side->overrides,
                 std::string("Override a setting for ") + name);
      compare.add_option(std::string("--machine") + suffix, side->machine, std::string("The machine of ") + name);
    }
    takes_threshold(compare);
    compare.add_option("--rounds", options_.rounds, "Run this many rounds, not 8 and then more for rows in doubt")
        ->check(CLI::Range(2, 100000));
    takes_output(compare, "table (default), csv, json, md or html");
  }

  void takes_threshold(CLI::App& command) {
    command.add_option("--threshold", options_.threshold, "The smallest change in time that matters (default: 3%)");
  }

  void reject_unknown_command(const std::string& word) const {
    std::vector<std::string> names;
    for (const auto& [command, action] : actions_) {
      if (command->get_name() == word) return;
      names.push_back(command->get_name());
    }
    if (!word.starts_with('-')) throw InputError("unknown command '" + word + "'" + suggestion(word, names));
  }

  /// One value at a time, so that CLI11 does not take a YAML list apart.
  static void repeatable(CLI::App& command, const std::string& name, const std::string& value,
                         std::vector<std::string>& values, const std::string& help) {
    command.add_option(name, values, help + "; repeatable")->allow_extra_args(false)->type_name(value);
  }

  void takes_machine(CLI::App& command) {
    command.add_option(
        "--machine", options_.machine,
        "local (default); a simulated mi300x, mi355x or mi210; a machine file; or a saved KFD topology folder");
  }

  void takes_description(CLI::App& command) {
    command.add_option("WHAT", options_.what, "A YAML, JSON or TransferBench file, or a preset");
    command.add_option("--line", options_.line, "One TransferBench line instead, such as '1 4 (G0->G0->G1)'");
    takes_settings(command);
  }

  void takes_settings(CLI::App& command) {
    repeatable(command, "--set", "KEY=VALUE", options_.overrides,
               "Override a setting in every test (see 'xferlab keys')");
    repeatable(command, "--only", "TEST", options_.only, "Keep only this test");
    takes_machine(command);
  }

  void takes_output(CLI::App& command, const std::string& formats) {
    command.add_option("--format", options_.format, "Of standard output: " + formats);
    repeatable(command, "-o,--output", "FILE", options_.outputs, "Also write a file, in the format of its extension");
  }

  void takes_verbose(CLI::App& command) {
    command.add_flag("-v,--verbose", options_.verbose, "Add the submission time, the mechanism and the environment");
  }

  CLI::App app_{
      "Describe GPU transfers in a short file; xferlab runs them, proves that the bytes arrived, and times them.",
      "xferlab"};
  Options options_;
  std::vector<std::pair<CLI::App*, Action>> actions_;
};

ExitCode guarded_main(int argc, char** argv) {
  try {
    return CommandLine().execute(argc, argv);
  } catch (const InputError& error) {
    print_error(error.what());
    return ExitCode::bad_input;
  } catch (const std::exception& error) {
    print_error("error: " + printable(error.what()));
    return ExitCode::could_not_run;
  }
}

}  // namespace
}  // namespace xferlab

int main(int argc, char** argv) {
  static_cast<void>(std::signal(SIGPIPE, SIG_IGN));  // a closed pipe becomes an error, after the files are written
  const int code = static_cast<int>(xferlab::guarded_main(argc, argv));
  if (xferlab::a_machine_is_stuck()) std::_Exit(code);
  return code;
}
