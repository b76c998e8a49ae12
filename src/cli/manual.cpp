#include "cli/manual.hpp"

#include <fmt/format.h>

#include "parser/keys.hpp"

namespace xferlab::cli {
namespace {

using Entry = std::pair<std::string_view, std::string_view>;

/// An entry with no command heads those after it.
constexpr auto kExamples = std::to_array<Entry>({
    {"", "Start"},
    {"xferlab run all-gather", "a preset, on this machine"},
    {"xferlab run ag --machine mi300x", "the same on a simulated 8 x MI300X"},
    {"xferlab presets p2p > my.yaml", "a description to start from"},
    {"xferlab run my.yaml --set size=1MiB -o my.json", "a description, with a setting changed and its results saved"},
    {"", "Accept a node or a fleet"},
    {"xferlab run healthcheck -o health.html", "find a slow link, with pictures"},
    {"xferlab report nodes/ --fleet", "name the outliers, from a saved file of each node"},
    {"mpirun -N 1 xferlab run nic-rings", "RDMA between nodes"},
    {"", "Gate an upgrade, and watch for drift"},
    {"xferlab run p2p --processes 10 -o new.json", "one side of a gate"},
    {"xferlab compare old.json new.json", "is anything slower? Exit 1 if so"},
    {"xferlab trend nightly/ -o trend.html", "what has changed, and since which run"},
    {"", "Find a faster way"},
    {"xferlab explain my.yaml", "why each case takes its time"},
    {"xferlab tune ag -o tuned.yaml", "the best settings for each size"},
    {"xferlab tune trace.json.gz", "what would speed up the copies of a PyTorch profile"},
    {"", "Stand in for another tool"},
    {"xferlab as transferbench p2p", "with TransferBench's arguments and output"},
    {"xferlab as nvbandwidth -t 0", "with nvbandwidth's"},
});

constexpr auto kExitCodes = std::to_array<Entry>({{"0", "fine"},
                                                  {"1", "regression"},
                                                  {"2", "bad input"},
                                                  {"3", "wrong data"},
                                                  {"4", "could not run"},
                                                  {"130", "interrupted"}});

std::string roff(std::string_view text) {
  std::string escaped = "\\&";  // so that a line can start with any character
  for (const char c : text) {
    if (c == '-' || c == '\\') escaped += '\\';
    escaped += c == '\'' ? std::string("\\(aq") : std::string(1, c);
  }
  return escaped;
}

std::string item(std::string_view tag, std::string_view text) {
  return fmt::format(".TP\n\\fB{}\\fR\n{}\n", roff(tag), roff(text));
}

}  // namespace

std::string help_footer() {
  std::string text = "\nExamples:\n";
  for (const auto& [command, purpose] : kExamples)
    text += command.empty() ? fmt::format("  {}\n", purpose) : fmt::format("    {:<48}{}\n", command, purpose);
  text += "\nExit codes:";
  for (const auto& [code, meaning] : kExitCodes)
    text += fmt::format(" {} {}{}", code, meaning, code == kExitCodes.back().first ? '.' : ',');
  return text;
}

std::string man_page(const ProgramHelp& program) {
  std::string page = fmt::format(
      ".TH XFERLAB 1 \"\" \"xferlab {}\"\n.SH NAME\nxferlab \\- measure and validate GPU, host and network transfers\n"
      ".SH SYNOPSIS\n.B xferlab\n.I COMMAND\n.RI [ OPTIONS ]\n.SH DESCRIPTION\n{}\n.SH COMMANDS\n",
      XFERLAB_VERSION, roff(program.summary));
  for (const auto& command : program.commands) {
    page += fmt::format(".SS {}\n{}\n", command.name, roff(command.help));
    for (const auto& [name, value, help, choices] : command.options)
      page += item(value.empty() ? name : name + " " + value, help);
  }
  page += ".SH DESCRIPTIONS\nA description is YAML or JSON. These keys give it its shape:\n";
  for (const auto& key : parser::structure_keys()) page += item(key.name, fmt::format("{} ({})", key.help, key.where));
  page += ".SH SETTINGS\nA list sweeps a setting.\n";
  for (const auto& key : parser::all_keys())
    page += item(key.name, fmt::format("{} (default: {})", key.help, key.default_value));
  page += ".SH EXAMPLES\n";
  for (const auto& [command, purpose] : kExamples)
    page += command.empty() ? fmt::format(".SS {}\n", roff(purpose)) : item(command, purpose);
  page += ".SH EXIT STATUS\n";
  for (const auto& [code, meaning] : kExitCodes) page += item(code, meaning);
  return page + ".SH ENVIRONMENT\n" + item("XFERLAB_MPI", "If it is 0, each process of mpirun or srun runs alone.") +
         ".SH SEE ALSO\nThe manual is installed in\n.IR share/doc/xferlab .\n";
}

}  // namespace xferlab::cli
