#include "interop/nvbandwidth/arguments.hpp"

#include <fmt/format.h>

#include <CLI/CLI.hpp>
#include <algorithm>

#include "base/text.hpp"
#include "model/limits.hpp"

namespace xferlab::interop::dropin::nvb {
namespace {

/// In decimal, which CLI11's own reading of "010" is not.
template <class Count>
CLI::Option* add_count(CLI::App& app, const std::string& names, Count& count, std::uint64_t most, const char* help) {
  const auto read = [&count, most, flag = names.substr(names.find("--"))](const std::string& text) {
    const auto number = to_unsigned(text);
    if (!number || *number == 0 || *number > most)
      throw CLI::ValidationError(fmt::format("{} is a whole number from 1 to {}, not '{}'", flag, most, text));
    count = number.value_or(0);
  };
  return app.add_option_function<std::string>(names, read, help)->type_name("N");
}

void add_idle_flags(CLI::App& app, Arguments& arguments) {
  const auto idle = [&](const std::string& names, const std::string& why) {
    const auto warn = [&arguments, text = names.substr(names.find("--")) + " has no effect: " + why] {
      arguments.warnings.push_back(text);
    };
    return app.add_flag_callback(names, warn, "No effect: " + why);
  };
  idle("-s,--skipVerification", "xferlab always validates, outside the timed span");
  idle("-H,--useHugePages", "pinned memory has the pages that the runtime gives it");
  auto* handles = app.add_flag("--force-le-variant", arguments.by_handles)->group("");
  // These ask for what happens anyway, or concern only several nodes.
  app.add_flag("--force-raw-pointer")->excludes(handles)->group("");
  for (const char* name :
       {"--force-nvml-fabric-info-fallback", "--disablePerformanceCache", "--disableNvlinkSMScheduling"})
    app.add_flag(name)->group("");
  const auto check_pairs = [](std::int64_t pairs) {
    if (pairs < -1) throw CLI::ValidationError("--targetNumPairs is -1 for all pairs, or a count");
  };
  app.add_option_function<std::int64_t>("-P,--targetNumPairs", check_pairs)->group("");
}

}  // namespace

Arguments read_arguments(std::vector<std::string> words) {
  using enum Arguments::Action;
  Arguments arguments;
  CLI::App app("xferlab, with the command line and the output of nvbandwidth", "nvbandwidth");
  app.footer("xferlab adds --machine MACHINE, --output FILE and --describe.");
  auto* named = app.add_option("-t,--testcase", arguments.testcases, "Testcases, by name or index; the default is all");
  app.add_option("-p,--testcasePrefixes", arguments.prefixes, "Testcases whose names start so")->excludes(named);
  add_count(app, "-b,--bufferSize", arguments.buffer_mib, limits::kSize / kMiB,
            "MiB of a copy: 512, or 4096 for device_local_copy");
  add_count(app, "-i,--testSamples", arguments.samples, limits::kCount, "Timed samples: 3");
  add_count(app, "--loopCount", arguments.loops, limits::kTransfers / 2, "Copies in a sample: 16");
  app.add_flag("-m,--useMean", arguments.mean, "The mean of the samples, in place of their median");
  app.add_flag("-d,--disableAffinity", arguments.any_affinity, "Host memory near the caller, not near each GPU");
  app.add_option("--pair", arguments.pair, "Of the pairs of GPUs only this one: UUIDs, PCI addresses or gpuN")
      ->expected(2);
  std::string format = "text";
  app.add_option("-F,--format", format, "Of the output")->check(CLI::IsMember({"text", "json", "perf"}));
  const auto* json = app.add_flag("-j,--json")->description("The same as --format json");
  app.add_flag("--perfFormatter", arguments.perf_sums)->group("");
  app.add_flag("-v,--verbose", arguments.verbose, "Also the least, the greatest and the mean of each matrix");
  app.add_flag_callback("-l,--list", [&arguments] { arguments.action = list; }, "List the testcases");
  app.add_flag_callback("--version", [&arguments] { arguments.action = version; }, "Print the version");
  add_idle_flags(app, arguments);
  try {
    std::ranges::reverse(words);
    app.parse(words);
    if (json->count() != 0 && format == "perf") arguments.error = "--json cannot go with --format perf";
  } catch (const CLI::CallForHelp&) {
    arguments.action = help;
    arguments.help = app.help();
  } catch (const CLI::ParseError& error) {
    arguments.error = error.what();
  }
  if (format == "perf") arguments.style = Style::perf;
  if (format == "json" || json->count() != 0) arguments.style = Style::json;
  return arguments;
}

}  // namespace xferlab::interop::dropin::nvb
