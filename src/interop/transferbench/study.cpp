#include "interop/transferbench/study.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <set>

#include "base/text.hpp"
#include "interop/transferbench/expansion.hpp"
#include "interop/transferbench/output.hpp"
#include "interop/transferbench/rates.hpp"
#include "parser/documents/values.hpp"
#include "parser/keys.hpp"
#include "reporter/rows.hpp"

namespace xferlab::interop::dropin::tb {
namespace {

bool has_kernel(const Test& test) { return uses_engine(test, "kernel"); }

/// Our kernels unroll by 1, 2, 4 or 8. More threads make up for a longer unroll, unless the user has chosen them.
Layer read_kernel_shape(Variables& variables, std::size_t usual_unroll) {
  constexpr std::size_t kUsualThreads = 256;
  constexpr std::size_t kMostThreads = 1024;
  constexpr std::size_t kMostUnroll = 8;
  const auto given_unroll = variables.take("GFX_UNROLL");
  const std::size_t given = given_unroll ? parser::read_count(*given_unroll, 0) : 0;
  const std::size_t asked = given != 0 ? given : usual_unroll;
  const std::size_t unroll = std::bit_floor(std::min(asked, kMostUnroll));
  const std::size_t to_match = std::min(kUsualThreads * std::bit_floor(asked / unroll), kMostThreads);
  const Node threads = variables.take("GFX_BLOCK_SIZE").value_or(Node::scalar(std::to_string(to_match)));
  Settings scratch;
  parser::find_key("threads")->read(threads, scratch);
  if (unroll != asked)
    variables.warn(
        fmt::format("GFX_UNROLL={} is applied as {}, with {} threads in a block", asked, unroll, threads.text));
  variables.show({"GFX_BLOCK_SIZE", threads.text, "threads in a block"});
  variables.show({"GFX_UNROLL", std::to_string(unroll), "loads that a thread has in flight"});
  return {{"threads", threads}, parser::assign_option("unroll", {unroll})};
}

Assignment read_temporal_mode(Variables& variables) {
  const std::size_t mode = variables.count("GFX_TEMPORAL", 0, 0, 3, "0 uses the caches, and 3 streams past them");
  const bool streams = mode == 3;
  if (mode != 0 && !streams) {
    throw InputError(fmt::format(
        "xferlab cannot measure with GFX_TEMPORAL={}: its loads and stores stream together. Set it to 0 or 3", mode));
  }
  return parser::assign_option("hints", {std::string(streams ? "streaming" : "none")});
}

std::string settings_text(const Description& description, const Request& request) {
  std::vector<Setting> settings = request.variables.shown();
  if (const auto offset = parser::value_in(description.defaults, &Method::from_offset))
    settings.push_back({"BYTE_OFFSET", std::to_string(*offset), "bytes skipped at the start of a buffer"});
  std::ranges::stable_sort(settings, {}, &Setting::name);
  settings.erase(std::ranges::unique(settings, {}, &Setting::name).begin(), settings.end());
  std::string text;
  for (auto [name, value, meaning] : settings) {
    if (request.layout.csv) std::ranges::replace(meaning, ',', ' ');
    text += request.layout.csv ? fmt::format("{},{},{}\n", name, value, meaning)
                               : fmt::format("{:<20} = {:>12} : {}\n", name, value, meaning);
  }
  return text + '\n';
}

/// What changes the meaning of a figure, each once.
std::string notes_text(const Results& results, Figures figures) {
  std::set<std::string> notes;
  for (const auto& result : results.cases) {
    if (!result.info.stand_in.empty()) notes.insert("a case ran with " + result.info.stand_in);
    if (figures == Figures::none) continue;
    // TransferBench gives every executor a count of workers, and the page's heading already names the clock.
    for (const auto& note : result.info.notes) {
      if (note.kind != NoteKind::idle_workers && note.kind != NoteKind::gpu_clock) notes.insert(note.text);
    }
  }
  std::string text;
  for (const auto& note : notes) text += printable("[WARN] " + note) + '\n';
  return text;
}

/// Leaves out the lines that `page` has already.
std::string failures_text(const Results& results, const std::string& page) {
  if (is_complete(results)) return "";
  constexpr std::size_t kMostReasons = 5;
  std::string text;
  std::set<std::string> reasons;
  std::size_t failed = results.skipped.size();
  for (const auto& omission : results.skipped) text += printable("[ERROR] " + omission.text()) + '\n';
  for (const auto& result : results.cases) {
    const CaseInfo& info = result.info;
    if (info.status == Status::ok) continue;
    ++failed;
    const bool has_room = reasons.size() < kMostReasons || info.status == Status::invalid;
    if (!has_room || !reasons.insert(info.reason).second) continue;
    const std::string line = transferbench_table(result, {});
    if (page.find(line) == std::string::npos) text += line;
  }
  return text +
         fatal_line(results.interrupted ? "the run was interrupted" : counted(failed, "case") + " gave no figure");
}

}  // namespace

std::string Memory::label(std::string_view gap) const {
  return fmt::format("{}{}{:02}", device.is_gpu() ? "GPU" : "CPU", gap, device.index);
}

Bytes read_transfer_size(const Node& node) {
  const Bytes size = transferbench::read_transfer_bytes(node);
  if (size % sizeof(float) != 0) throw InputError(node.where, "the bytes of a transfer are a multiple of 4");
  return size;
}

void require_alike_gpus(const Request& request) {
  const GpuInfo& first = request.topology->gpus.front();
  for (const GpuInfo& other : request.topology->gpus) {
    if (other.arch == first.arch && other.compute_units == first.compute_units) continue;
    throw RunError(fmt::format("{} needs GPUs that are alike, and found {} with {} compute units beside {} with {}",
                               request.name, first.arch, first.compute_units, other.arch, other.compute_units));
  }
}

void read_iteration_rows(Request& request) {
  request.layout.iterations = request.variables.flag("SHOW_ITERATIONS", false, "1 shows how the timed runs differ");
}

void read_sample_rows(Request& request) {
  read_iteration_rows(request);
  auto& percentiles = request.layout.percentiles = request.variables.counts("SHOW_PERCENTILES", {}, 99);
  std::ranges::sort(percentiles);
  if (!percentiles.empty()) request.variables.show_list("SHOW_PERCENTILES", percentiles);
}

char read_host_memory(Request& request) {
  constexpr std::string_view kLetters = "CBDKH";
  return kLetters[request.variables.count("CPU_MEM_TYPE", 0, 0, kLetters.size() - 1,
                                          "host memory: 0 pinned, 1 coherent, 2 non-coherent, 3 uncached, 4 pageable")];
}

char read_gpu_memory(Request& request, const std::string& name, std::size_t fallback) {
  constexpr std::string_view kLetters = "GFUM";
  return kLetters[request.variables.count(name, fallback, 0, kLetters.size() - 1,
                                          "GPU memory: 0 default, 1 fine-grained, 2 uncached, 3 managed")];
}

std::vector<Memory> read_gpus(Request& request, char letter) {
  const std::size_t present = request.topology->gpus.size();
  std::vector<Memory> gpus(request.variables.count("NUM_GPU_DEVICES", present, 0, present, "GPUs that take part"));
  for (std::size_t i = 0; i < gpus.size(); ++i) gpus[i] = {gpu(i), letter};
  return gpus;
}

std::vector<Memory> read_devices(Request& request) {
  if (parser::variable("USE_FINE_GRAIN"))
    throw InputError("USE_FINE_GRAIN is no longer read by " + request.name + "; set CPU_MEM_TYPE and GPU_MEM_TYPE");
  const char letter = read_host_memory(request);
  std::vector<Memory> devices;
  for (std::size_t i = 0; i < request.topology->hosts.size(); ++i) {
    if (!request.topology->hosts[i].only_by_name) devices.push_back({host(i), letter});
  }
  devices.resize(
      request.variables.count("NUM_CPU_DEVICES", devices.size(), 0, devices.size(), "NUMA nodes that take part"));
  std::ranges::copy(read_gpus(request, read_gpu_memory(request, "GPU_MEM_TYPE", 0)), std::back_inserter(devices));
  return devices;
}

Test named_test(std::string name) {
  Test test;
  test.name = std::move(name);
  return test;
}

void add_transfer(Test& test, const Move& move, const Topology& topology, std::size_t workers) {
  const auto only = [](std::size_t index) { return transferbench::Selection{false, {index}}; };
  const auto term_of = [&only](const Memory& memory) {
    return transferbench::MemoryTerm{{}, memory.letter, only(memory.device.index)};
  };
  transferbench::TransferTerm term;
  std::ranges::transform(move.from, std::back_inserter(term.sources), term_of);
  std::ranges::transform(move.to, std::back_inserter(term.destinations), term_of);
  term.executor = {{}, move.executor, only(move.by), {}};
  term.sub_executors = workers;
  transferbench::add_transfers(term, topology, test);
}

void set_key(Test& test, Assignment assignment) {
  assignment.where = test.where;
  test.body.settings = parser::overlay(test.body.settings, {assignment});
}

void shape_kernels(std::vector<Test>& tests, Request& request, std::optional<std::size_t> usual_unroll) {
  Variables& variables = request.variables;
  const auto first = std::ranges::find_if(tests, has_kernel);
  if (first == tests.end()) {
    for (const auto* name : {"GFX_BLOCK_SIZE", "GFX_UNROLL", "GFX_TEMPORAL"})
      variables.decline(name, "where no kernel runs");
    return;
  }
  Layer shape;
  if (parser::find_assignment(first->body.settings, "unroll") == nullptr) {
    const auto nodes = request.topology->members();
    const auto& gpus = nodes.front().gpus;
    const bool unrolls_more = !gpus.empty() && (gpus.front().arch == "gfx906" || gpus.front().arch == "gfx90a");
    shape = read_kernel_shape(variables, usual_unroll.value_or(unrolls_more ? 8 : 4));
  }
  for (const auto* name : {"GFX_BLOCK_SIZE", "GFX_UNROLL"}) variables.decline(name, "on " + request.name);
  shape.push_back(read_temporal_mode(variables));
  for (Test& test : tests) {
    if (has_kernel(test)) test.body.settings = parser::overlay(test.body.settings, shape);
  }
}

std::string banner(const MachineRecord& machine) {
  return printable(fmt::format("xferlab {} as TransferBench. {}", XFERLAB_VERSION, reporter::machine_line(machine))) +
         '\n';
}

Benchmark make_errand(Description description, Request& request, Figures figures, Page page) {
  const Runs runs = request.runs.value_or(Runs());
  const bool shows_samples = request.layout.shows_samples();
  for (Test& test : description.tests) set_key(test, parser::assign(&Measurement::rounds, 1));
  if (request.runs) set_runs(description.tests, runs, shows_samples);
  std::string head = "\n";
  if (figures != Figures::none) {
    if (request.variables.flag("USE_HIP_EVENTS", true, "1 has a GPU time its transfers where it can, and 0 the host"))
      use_gpu_clocks(description, *request.topology, figures);
    head = clocks_text(description) + head;
  }
  request.variables.settle(description.tests, *request.topology, request.name);
  request.variables.record(description);
  if (const std::string& why = request.topology->unusable_gpus; !why.empty())
    description.warnings.push_back("warning: GPUs are installed, but cannot be used: " + why);
  if (request.layout.settings) head += settings_text(description, request);
  return {std::move(description),
          [head = std::move(head), page = std::move(page), figures, runs](Results results) {
            for (CaseResult& result : results.cases) divide_among_subiterations(result, runs.subiterations);
            Reply reply = page(results);
            reply.output = banner(results.machine) + head + reply.output + notes_text(results, figures) +
                           failures_text(results, reply.output);
            reply.exit_code = is_complete(results) && reply.findings.empty() ? 0 : 1;
            return reply;
          },
          runs.time_each, shows_samples};
}

Benchmark preset_errand(std::vector<Test> tests, Request& request, Figures figures, Page page, const Runs& usual) {
  if (request.size == 0) throw InputError(request.name + " needs a size above 0");
  request.runs = read_runs(request.variables, usual);
  Description description = transferbench::read_variables(request.variables.taken());
  for (Test& test : tests) {
    if (parser::find_assignment(test.body.settings, "size") == nullptr)
      set_key(test, parser::assign(&Work::size, request.size));
    test.body.settings = parser::overlay(description.defaults, test.body.settings);
  }
  description.tests = std::move(tests);
  return make_errand(std::move(description), request, figures, std::move(page));
}

}  // namespace xferlab::interop::dropin::tb
