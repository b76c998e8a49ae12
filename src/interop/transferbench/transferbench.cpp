#include "interop/transferbench/transferbench.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <filesystem>

#include "base/text.hpp"
#include "interop/transferbench/modes.hpp"
#include "interop/transferbench/rates.hpp"
#include "parser/documents/values.hpp"

namespace xferlab::interop::dropin::tb {
namespace {

struct Preset {
  std::string_view name;
  Benchmark (*make)(Request&);
  std::string_view summary;
  std::string_view arguments = {};  // the variables that those after the size stand for, as they did until 1.53
};

constexpr std::array kPresets{
    Preset{"a2a", all_to_all, "every pair of GPUs at once", "NUM_SUB_EXEC"},
    Preset{"a2asweep", all_to_all_sweep, "the same, for each shape of kernel"},
    Preset{"healthcheck", health_check, "GPU memory, host links and GPU links, each against a floor"},
    Preset{"p2p", peer_to_peer, "each pair of NUMA nodes and GPUs alone, one way and both ways"},
    Preset{"scaling", scaling, "one GPU's copies to each device, for each count of blocks", "SWEEP_MAX LOCAL_IDX"},
    Preset{"schmoo", schmoo, "local and remote reads, writes and copies, for each count of blocks",
           "LOCAL_IDX REMOTE_IDX SWEEP_MAX"},
    Preset{"smoketest", smoke_test, "whether each kind of transfer gives the right bytes"}};

/// TransferBench's other presets. Where one of ours does a like job, it follows a colon.
constexpr std::string_view kOtherPresets =
    "a2a_latency:ping-pong a2a_n:nic-a2a bmasweep empty:launch gfxsweep hbm:hbm nica2a:nic-a2a nicp2p:nic-p2p "
    "nicrings:nic-rings nvme one2all:one2all one2all_latency:ping-pong p2p_latency:ping-pong pcopy perfreport poda2a "
    "podp2p rings:rings rsweep:stress rwrite sweep:stress tdmsweep wallclock";

constexpr std::string_view kUsage = R"usage(Usage: xferlab as transferbench WHAT [SIZE]
  WHAT is a file with a test on each line, a preset, or one of these:
    cmdline SIZE TEST   runs one test, as in: cmdline 64M "1 4 (G0->G0->G1)"
    dryrun SIZE TEST    lists the transfers of one test
    help, presets, envvars
  SIZE is the bytes of each transfer, a multiple of 4 that may end in K, M or G. It is 256M unless given, and 0 runs
  a test at every size from 1K to 512M.
  xferlab adds --machine MACHINE, --output FILE and --describe; see 'xferlab as --help'.
)usage";

constexpr std::string_view kGrammar = R"(The transfers of a test run at once. A test has one of two forms:
   COUNT WORKERS (SOURCES->EXECUTOR->DESTINATIONS) ...
  -COUNT (SOURCES->EXECUTOR->DESTINATIONS WORKERS SIZE) ...
Each part is a letter and an index, which may be a list such as [0,2..4], or * for all.
  Host memory  C pinned, P pinned near a GPU, B coherent, D non-coherent, K uncached, H pageable
  GPU memory   G default, F fine-grained, U uncached, M managed. N is no memory
  Executors    C CPU threads, G kernel, D copy engine, B runtime's copy, T bulk-copy kernel, I NIC, N nearest NIC
)";

std::string presets_text() {
  std::string text = "Presets:\n";
  for (const Preset& preset : kPresets) {
    text += fmt::format("  {:<12} - {}\n", preset.name, preset.summary);
    if (!preset.arguments.empty()) text += fmt::format("{:17}SIZE may be followed by {}\n", "", preset.arguments);
  }
  return text;
}

std::optional<std::string> help_text(const std::string& word) {
  if (word == "presets") return presets_text();
  if (word == "envvars") return variables_text();
  if (word == "--version") return "";
  if (word != "help" && word != "--help" && word != "-h") return std::nullopt;
  return fmt::format("{}\n{}\n{}", kUsage, kGrammar, presets_text());
}

Layout read_layout(Variables& variables) {
  const auto flag = [&variables](const char* name, bool fallback) {
    const auto value = variables.take(name);
    return value ? parser::read_count(*value, 0) != 0 : fallback;
  };
  return {{flag("OUTPUT_TO_CSV", false), flag("SHOW_BORDERS", true)}, !flag("HIDE_ENV", false)};
}

Bytes read_size_argument(std::span<const std::string> arguments) {
  if (arguments.size() < 2) return 256 * kMiB;
  return read_transfer_size(parser::given_value("the size", arguments[1]));
}

/// Returns the arguments that stand for no variable.
std::span<const std::string> give_arguments(const Preset& preset, std::span<const std::string> rest,
                                            Variables& variables) {
  for (const auto name : split(preset.arguments, ' ')) {
    if (name.empty() || rest.empty()) break;
    variables.give(std::string(name), rest.front());
    rest = rest.subspan(1);
  }
  return rest;
}

parser::Source read_file(const std::string& name) {
  std::vector<std::string> names;
  names.reserve(kPresets.size());
  for (const Preset& preset : kPresets) names.emplace_back(preset.name);
  for (const auto other : split(kOtherPresets, ' ')) {
    const auto parts = split(other, ':');
    if (parts.front() != name) continue;
    throw InputError(fmt::format(
        "xferlab has TransferBench's presets {}, but not {}{}", fmt::join(names, ", "), name,
        parts.size() == 1 ? "" : fmt::format("; 'xferlab run {}' does a like job, with its own output", parts.back())));
  }
  if (std::error_code ignored; !std::filesystem::exists(name, ignored)) {
    throw InputError(fmt::format("there is no file or preset '{}'{}", name,
                                 name.find_first_of("./") == std::string::npos ? suggestion(name, names) : ""));
  }
  return parser::read_source(name);
}

void require_one_node(const Topology& topology, const std::string& what) {
  if (!topology.nodes.empty()) throw InputError(what + " is for one node, and this machine has several");
}

Benchmark run_preset(const Preset& preset, Request& request) {
  const Topology& topology = *request.topology;
  require_one_node(topology, request.name);
  if (topology.gpus.empty() && preset.make != peer_to_peer) {
    throw RunError(fmt::format("{} needs GPUs, and this machine has none{}", request.name,
                               topology.unusable_gpus.empty() ? "" : " that can be used: " + topology.unusable_gpus));
  }
  Benchmark benchmark = preset.make(request);
  record_source(benchmark.description, "TransferBench's " + request.name);
  return benchmark;
}

}  // namespace

Answer answer(const Invocation& invocation) {
  const std::span<const std::string> arguments = invocation.arguments;
  Request request;
  request.layout = read_layout(request.variables);
  if (arguments.empty()) {
    const Topology& topology = invocation.topology();
    require_one_node(topology, "the list of devices");
    return Reply{banner(record_machine(topology)) +
                 (request.layout.csv ? "" : fmt::format("\n{}\n{}", kUsage, presets_text())) +
                 topology_text(topology, request.layout)};
  }
  request.name = arguments.front();
  if (const auto help = help_text(request.name))
    return Reply{fmt::format("xferlab {} as TransferBench\n{}", XFERLAB_VERSION, *help)};

  const bool has_line = request.name == "cmdline" || request.name == "dryrun";
  if (has_line && arguments.size() < 3)
    throw InputError(
        fmt::format(R"-({0} takes a size and then a test, as in: {0} 64M "1 4 (G0->G0->G1)")-", request.name));
  for (const auto& word : arguments) {
    if (word.starts_with("--") && !has_line)
      throw InputError(
          fmt::format("unknown flag '{}'{}", word, suggestion(word, {"--machine", "--output", "--describe"})));
  }
  request.size = read_size_argument(arguments);
  request.has_size = arguments.size() > 1;
  const auto* preset = std::ranges::find(kPresets, request.name, &Preset::name);
  auto rest = arguments.subspan(std::min<std::size_t>(2, arguments.size()));
  if (preset != kPresets.end()) rest = give_arguments(*preset, rest, request.variables);
  const std::string words = fmt::format("{}", fmt::join(rest, " "));
  if (!has_line && !rest.empty())
    request.variables.warn(fmt::format("'{}' follows the last argument, and is ignored", words));

  if (preset != kPresets.end()) {
    if (preset->make == health_check && request.has_size) request.variables.warn("healthcheck has sizes of its own");
    request.topology = &invocation.topology();
    return run_preset(*preset, request);
  }
  const parser::Source source = has_line ? parser::make_source(request.name, words) : read_file(request.name);
  request.topology = &invocation.topology();
  if (request.name == "dryrun") return dry_run(source, *request.topology);
  return run_lines(source, request);
}

std::string error_text(const std::exception& error) {
  const auto* bad_input = dynamic_cast<const InputError*>(&error);
  return fatal_line(bad_input != nullptr ? bad_input->brief() : std::string(split(error.what(), '\n').front()));
}

}  // namespace xferlab::interop::dropin::tb
