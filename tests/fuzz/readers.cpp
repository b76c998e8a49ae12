#include "fuzz/readers.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <fstream>

#include "analysis/comparison.hpp"
#include "api/jobs/fleet_files.hpp"
#include "base/environment.hpp"
#include "executor/engines/sdma/engine_map.hpp"
#include "executor/packet_dump.hpp"
#include "executor/share.hpp"
#include "interop/dma_latte/log.hpp"
#include "interop/dropin.hpp"
#include "interop/exporters.hpp"
#include "interop/importers.hpp"
#include "interop/nccl_tests/log.hpp"
#include "interop/profiles/copy_groups.hpp"
#include "interop/profiles/profile_file.hpp"
#include "interop/topologies/topology_dump.hpp"
#include "machine/kfd_gpus.hpp"
#include "machine/open_machine.hpp"
#include "parser/documents/document.hpp"
#include "parser/documents/values.hpp"
#include "parser/hosts_file.hpp"
#include "parser/kv_cache.hpp"
#include "parser/machine_file.hpp"
#include "parser/results_file.hpp"
#include "parser/size_matrix.hpp"
#include "parser/tuned_copies.hpp"
#include "planner/cases/census.hpp"
#include "planner/planner.hpp"
#include "reporter/comparison_report.hpp"
#include "reporter/conversion.hpp"
#include "reporter/json.hpp"
#include "reporter/plan_report.hpp"
#include "reporter/topology_report.hpp"
#include "support/namespaces.hpp"

namespace xferlab::fuzz {
namespace {

namespace fs = std::filesystem;

/// A folder for readers that want files, emptied by each use.
class Files {
 public:
  Files() { fs::create_directories(path); }
  ~Files() {
    std::error_code ignored;
    fs::remove_all(path, ignored);
  }
  Files(const Files&) = delete;
  Files& operator=(const Files&) = delete;

  [[nodiscard]] fs::path write(const std::string& name, std::string_view text) const {
    fs::create_directories((path / name).parent_path());
    std::ofstream(path / name, std::ios::binary) << text;
    return path / name;
  }

  const fs::path path = fs::temp_directory_path() / fmt::format("xferlab-fuzz-{}", getpid());
};

const Topology& two_boards() {
  static const Topology kCluster = open_machine(Files().write("m.yaml", "base: mi300x\nnodes: 2"))->topology();
  return kCluster;
}

/// Large jobs are left out, since they are only slow.
void plan(const Description& description, const Topology& topology) {
  Census census(topology);
  std::size_t cases = 0;
  for (const auto& test : description.tests) {
    for (const auto& point : expand_cases(test, description.overrides, topology)) {
      census.add(point);
      if (++cases > 40 || census.transfers() > 600) return;
    }
  }
  const PlannedRun run = plan_run(description, topology);
  format_plan({run, topology, record_machine(topology)}, Format::table);
  converted_yaml(run);
  for (auto planned : run.cases) keep_share(planned, 1);
}

/// Input can name files, and must not be led to this machine's.
bool may_name_system_file(std::string_view text) {
  const auto has = [text](const char* part) { return text.find(part) != std::string_view::npos; };
  return has("/") && std::ranges::any_of(std::array{"dev", "proc", "sys", "\\"}, has);
}

void read_text_as(const char* name, std::string_view bytes) {
  const Source source = make_source(fmt::format("/nonexistent/{}", name), bytes);
  if (may_name_system_file(source->text)) return;
  const Topology& topology = bytes.size() % 2 == 0 ? two_boards() : two_boards().nodes.front();
  plan(read_description(source, topology), topology);
}

/// Each line is the value of a --set, or after '$' of a --var.
void read_overrides(std::string_view bytes) {
  if (bytes.find_first_of("/\\") != std::string_view::npos) return;
  Description description = read_description(make_source("d.yaml", R"(tests:
- name: steps
  each: {layers: [2], us: [10]}
  ranks: 2
  size: 4KiB
  transfers:
  - {name: sent$i, each: {i: 1..layers}, pattern: all-to-all}
  - {each: {i: 1..layers}, compute: "${us}us", on: ranks, after: sent$i}
- {name: copy, each: {g: [gpu1]}, transfers: [{from: gpu0, to: $g}]})"));
  const auto lines = split(trim(bytes), '\n');
  apply_overrides(description, {lines.begin(), lines.end()});
  plan(description, two_boards().nodes.front());
}

/// Variables of the environment, for as long as it lives. Those that are set already stay as they are.
class AddedVariables {
 public:
  AddedVariables() = default;
  ~AddedVariables() {
    for (const std::string& name : names_) unsetenv(name.c_str());  // NOLINT(concurrency-mt-unsafe)
  }
  AddedVariables(const AddedVariables&) = delete;
  AddedVariables& operator=(const AddedVariables&) = delete;

  void add(const std::string& name, const std::string& value) {
    if (environment_variable(name)) return;
    names_.push_back(name);
    setenv(name.c_str(), value.c_str(), 0);  // NOLINT(concurrency-mt-unsafe)
  }

 private:
  std::vector<std::string> names_;
};

/// The first line names a drop-in. Each further one is an argument, or a variable as NAME=VALUE.
void read_command(std::string_view bytes) {
  const auto lines = split(trim(bytes), '\n');
  const interop::dropin::DropIn* drop_in = interop::dropin::find_drop_in(lines.front());
  if (drop_in == nullptr || bytes.find('/') != std::string_view::npos) return;
  const Topology& board = two_boards().nodes.front();
  interop::dropin::Invocation invocation{{}, [&board]() -> const Topology& { return board; }};
  AddedVariables variables;
  for (const auto line : std::span(lines).subspan(1)) {
    const std::size_t end = line.find_first_not_of("ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_");
    if (end != 0 && end != std::string_view::npos && line[end] == '=') {
      variables.add(std::string(line.substr(0, end)), std::string(line.substr(end + 1)));
    } else {
      invocation.arguments.emplace_back(line);
    }
  }
  try {
    const interop::dropin::Answer answer = drop_in->answer(invocation);
    if (const auto* benchmark = std::get_if<interop::dropin::Benchmark>(&answer)) plan(benchmark->description, board);
  } catch (const RunError& lack) {
    throw InputError(lack.what());  // this machine cannot do what was asked
  }
}

void read_machine(std::string_view bytes) {
  const MachineFile file = read_machine_file(make_source("m.yaml", bytes));
  if (!file.topology && file.nodes <= 2) open_machine(Files().write("m.yaml", bytes));
}

void read_tuned(std::string_view bytes) {
  const auto text_of = [](const TunedCopies& tuned) { return one_line(Json{{kTunedKey, tuned_copies_json(tuned)}}); };
  const TunedCopies tuned = read_tuned_copies(make_source("tuned.yaml", bytes));
  try {
    if (read_tuned_copies(make_source("again.json", text_of(tuned))).copies.size() == tuned.copies.size()) return;
  } catch (const InputError& error) {
    throw std::logic_error(fmt::format("tuned copies do not read back: {}", error.what()));
  }
  throw std::logic_error("tuned copies are lost when they are read back");
}

void read_sizes(std::string_view bytes) {
  const Node node = Node::scalar(std::string(bytes));
  for (const auto read :
       {+[](const Node& one) { read_duration(one); }, +[](const Node& one) { read_ranks(one); },
        +[](const Node& one) { read_count(one, 0); }, +[](const Node& one) { expand_size_range(one); }}) {
    try {
      read(node);
    } catch (const InputError&) {
      continue;
    }
  }
  const Bytes size = read_bytes(node);
  if (read_bytes(Node::scalar(format_size(size))) != size) throw std::logic_error("a size does not read back");
}

void read_packets(std::string_view bytes) {
  // Text, or else the words themselves, which a fuzzer can steer far better.
  std::string text(bytes);
  if (!bytes.starts_with('#')) {
    text.clear();
    for (sdma::Word word = 0; bytes.size() >= sizeof word; bytes.remove_prefix(sizeof word)) {
      std::memcpy(&word, bytes.data(), sizeof word);
      text += fmt::format("{:08x} ", word);
    }
  }
  for (const Dialect dialect : {Dialect::gfx9, Dialect::gfx1250}) {
    for (const auto& [word, packet] : sdma::decode_dump(make_source("dump", text), dialect).packets) to_string(packet);
  }
}

/// Parts that end in '@' are the files of three nodes.
void read_kfd(std::string_view bytes) {
  constexpr std::array kNames{"properties", "gpu_id", "mem_banks/0/properties", "io_links/0/properties",
                              "io_links/1/properties"};
  const Files files;
  const auto parts = split(bytes, '@');
  for (std::size_t i = 0; i < std::min(parts.size(), 3 * kNames.size()); ++i)
    static_cast<void>(
        files.write(fmt::format("nodes/{}/{}", i / kNames.size(), kNames.at(i % kNames.size())), parts[i]));
  const auto machine = open_machine(files.path);
  const Topology& topology = machine->topology();
  draw_page(topology_page(topology, record_machine(topology)), Format::table);
  topology_json(topology, record_machine(topology));
  static const Description kCopies =
      read_description(make_source("copies",
                                   "tests: [{pattern: ag, ranks: 2, issuer: [host, gpu]}, {transfers: [{from: host0, "
                                   "to: [gpu0, host0], by: gpu0}]}]"));
  plan(kCopies, topology);
}

void read_saved(std::string_view bytes) {
  const Results results = ResultsReader().read(make_source("r.json", bytes));
  for (const Format format : kResultsFormats) {
    if (format != Format::drain || !results.fleet.empty()) format_results(results, format);
  }
  format_comparison(compare({"a", {{"r.json", results}}}, {"b", {{"r.json", results}}}, kDefaultThreshold, false),
                    Format::html);
  try {
    ResultsReader().read(make_source("again.json", results_json(results)));
  } catch (const InputError& error) {
    throw std::logic_error(fmt::format("results do not read back: {}", error.what()));
  }
}

/// Parts that end in '@' are a list of hosts, and then the files of up to three nodes.
void read_fleet_files(std::string_view bytes) {
  constexpr std::size_t kMostHosts = 100;
  const auto parts = split(bytes, '@');
  analysis::Roster roster;
  roster.hosts = read_hosts_file(make_source("hosts", parts.front()));
  if (roster.hosts.size() > kMostHosts) return;
  const Files files;
  std::vector<std::string> paths;
  for (std::size_t i = 1; i < std::min<std::size_t>(parts.size(), 4); ++i)
    paths.push_back(files.write(fmt::format("n{}.json", i), parts[i]));
  const Results fleet = jobs::read_fleet(paths, kDefaultThreshold, roster);
  for (const Format format : {Format::table, Format::junit, Format::drain}) format_results(fleet, format);
}

void read_log(std::string_view bytes) {
  const ComparisonSide log{"a", {{"a.log", read_nccl_tests_log(make_source("a.log", bytes))}}, {}, &nccl_tests_rules()};
  format_comparison(compare(log, log, kDefaultThreshold, false), Format::table);
}

void read_latte(std::string_view bytes) {
  is_dma_latte_log(bytes);
  const ComparisonSide log{"a", {{"a.txt", read_dma_latte_log(make_source("a.txt", bytes))}}, {}, &dma_latte_rules()};
  format_comparison(compare(log, log, kDefaultThreshold, false), Format::html);
}

void read_tables(std::string_view bytes) {
  const Files files;
  const Node name = Node::scalar(files.write("t.csv", bytes));
  try {
    read_size_matrix(name);
  } catch (const InputError&) {
    read_engine_map(name);
  }
}

/// From a file, since that is where a profile is told apart, unpacked and streamed.
void read_profile(std::string_view bytes) {
  const Files files;
  InputFile file(files.write("profile", bytes));
  if (!traces::is_profile(file)) return;
  Description description = read_description(traces::read_profile(file));
  apply_overrides(description, {bytes.size() % 2 == 0 ? "pace=recorded" : "pace=b2b"});
  if (const auto& profile = description.tests.front().profile) group_copies(*profile, {});
  plan(description, two_boards().nodes.front());
}

}  // namespace

std::span<const Reader> readers() {
  static constexpr auto kReaders = std::to_array<Reader>({
      {"description", [](std::string_view bytes) { read_text_as("d.yaml", bytes); }},
      {"cfg", [](std::string_view bytes) { read_text_as("d.cfg", bytes); }},
      {"size", read_sizes},
      {"packets", read_packets},
      {"kfd", read_kfd},
      {"results", read_saved},
      {"overrides", read_overrides},
      {"drop-in", read_command},
      {"machine", read_machine},
      {"hardware", [](std::string_view bytes) { read_hardware(make_source("hardware.yaml", bytes)); }},
      {"tuned", read_tuned},
      {"fleet", read_fleet_files},
      {"hosts", [](std::string_view bytes) { read_hosts_file(make_source("hosts", bytes)); }},
      {"csv", read_tables},
      {"profile", read_profile},
      {"nccl-tests", read_log},
      {"dma-latte", read_latte},
      {"model", [](std::string_view bytes) { read_kv_cache(Node::scalar(Files().write("config.json", bytes))); }},
      {"topology", [](std::string_view bytes) { read_topology_dump(make_source("topo.txt", bytes)); }},
  });
  return kReaders;
}

}  // namespace xferlab::fuzz
