#include "interop/dma_latte/dma_latte.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "analysis/statistics.hpp"
#include "base/environment.hpp"
#include "interop/dma_latte/layout.hpp"
#include "model/engine_rules.hpp"
#include "parser/assignments.hpp"
#include "parser/documents/source.hpp"
#include "parser/documents/values.hpp"
#include "reporter/rows.hpp"

namespace xferlab::interop::latte {
namespace {

using dropin::Reply;
using parser::assign;
using parser::variable;

constexpr std::size_t kWarmups = 5;

constexpr std::string_view kUsage =
    R"(Usage: [VARIABLE=VALUE ...] xferlab as dma-latte [--machine MACHINE] [--output FILE] [--describe]

  COLLECTIVE_TYPE, VARIANT  ag with pcpy, bcst or b2b; aa with pcpy, swap or b2b; p2p with latency (ag, pcpy)
  NUM_GPUS, GPU_LIST        the first so many GPUs (8), or a list with commas
  SRC_GPU, DST_GPU          p2p: the ends of the copy (the first two GPUs)
  MIN_SIZE, MAX_SIZE        bytes of each GPU's whole buffer, doubled at each step (128, or 1024 for p2p; 1073741824)
  NUM_ITER                  runs, of which the first 5 are not timed (20)
  SYNC_TYPE                 0 is a fence, 1 is two fences, and 2 is an atomic (2)
  PRELAUNCH, MULTI_SIGNAL   queue the commands behind a gate; give each command its own gate (0, 0)
  B2B_DMA, B2B_WAYS         b2b: a list of engines (8), and the destinations of each (7)
  SDMA_MAP                  a file with lines of source,engine,destination (the engines that the driver recommends)
  SDMA_VERBOSE              if set, adds when each command was seen to have ended, after the last doorbell or the trigger
)";

std::size_t count_in(const std::string& name, std::size_t fallback, std::size_t least,
                     std::size_t most = limits::kCount) {
  const auto value = variable(name);
  return value ? parser::read_count(*value, least, most) : fallback;
}

Bytes size_in(const std::string& name, Bytes fallback) {
  const auto value = variable(name);
  return value ? parser::read_bytes(*value) : fallback;
}

/// Empty if it is unset.
std::vector<std::size_t> counts_in(const std::string& name) {
  std::vector<std::size_t> counts;
  const auto value = variable(name);
  if (!value) return counts;
  for (const auto word : split(value->text, ',')) {
    if (!trim(word).empty())
      counts.push_back(parser::read_count(Node::scalar(std::string(trim(word)), value->where), 0));
  }
  if (counts.empty()) throw InputError(name + " lists no number");
  return counts;
}

const Mode& read_mode() {
  const std::string type = variable("COLLECTIVE_TYPE").value_or(Node::scalar("ag")).text;
  const std::string variant = variable("VARIANT").value_or(Node::scalar("pcpy")).text;
  for (const Mode& mode : kModes) {
    if (mode.type == lower_case(type) && mode.variant == lower_case(variant)) return mode;
  }
  throw InputError(fmt::format(
      "Unknown COLLECTIVE_TYPE/VARIANT: {} / {}; ag takes pcpy, bcst or b2b, aa takes pcpy, swap or b2b, and p2p "
      "takes latency",
      type, variant));
}

std::vector<std::size_t> read_gpus(const Mode& mode) {
  std::vector<std::size_t> gpus = counts_in("GPU_LIST");
  for (std::size_t i = 0, count = gpus.empty() ? count_in("NUM_GPUS", 8, 2, limits::kRanks) : 0; i < count; ++i)
    gpus.push_back(i);
  if (gpus.size() < 2) throw InputError("GPU_LIST needs two GPUs or more");
  if (!mode.is_collective()) gpus = {count_in("SRC_GPU", gpus[0], 0), count_in("DST_GPU", gpus[1], 0)};
  if (std::set(gpus.begin(), gpus.end()).size() != gpus.size())
    throw InputError(mode.is_collective() ? "GPU_LIST names a GPU twice" : "the copy's two ends are one GPU");
  return gpus;
}

/// It is the chunk that doubles, so every size divides among the GPUs.
std::vector<Bytes> read_sizes(const Mode& mode, std::size_t gpus) {
  const Bytes chunks = mode.is_collective() ? gpus : 1;
  const Bytes least = size_in("MIN_SIZE", mode.is_collective() ? 128 : kKiB);
  const Bytes most = size_in("MAX_SIZE", kGiB);
  if (least < chunks) throw InputError(fmt::format("MIN_SIZE is {}, which leaves no byte for each chunk", least));
  std::vector<Bytes> sizes;
  for (Bytes chunk = least / chunks; chunk <= most / chunks; chunk *= 2) sizes.push_back(chunk * chunks);
  if (sizes.empty()) throw InputError(fmt::format("MIN_SIZE is {}, which is above MAX_SIZE of {}", least, most));
  return sizes;
}

struct Request {
  const Mode* mode = &read_mode();
  std::vector<std::size_t> gpus = read_gpus(*mode);
  std::vector<Bytes> sizes = read_sizes(*mode, gpus.size());
  std::size_t runs = count_in("NUM_ITER", 20, 0);
  SyncKind sync = std::array{SyncKind::fence, SyncKind::fence2, SyncKind::atomic}.at(count_in("SYNC_TYPE", 2, 0, 2));
  bool prelaunch = count_in("PRELAUNCH", 0, 0) != 0;
  bool multi_signal = count_in("MULTI_SIGNAL", 0, 0) != 0;
  std::vector<std::size_t> b2b_engines = counts_in("B2B_DMA");
  std::size_t ways = count_in("B2B_WAYS", 7, 1);
  std::optional<Node> map = variable("SDMA_MAP");
  bool small_rings = count_in("SDMA_QUEUE_SIZE", 1, 0) == 0;
  bool verbose = environment_variable("SDMA_VERBOSE").has_value();

  [[nodiscard]] bool is_b2b() const { return mode->executor == ExecutorKind::b2b; }

  /// The most that one GPU has.
  [[nodiscard]] std::size_t commands() const {
    const std::size_t peers = gpus.size() - 1;
    if (mode->executor == ExecutorKind::broadcast) return divide_up(peers, 2);
    return is_b2b() ? divide_up(peers, ways) : peers;
  }
};

Layer collective_settings(const Request& request, const Topology& topology) {
  std::vector<Place> places;
  places.reserve(request.gpus.size());
  for (const std::size_t index : request.gpus) places.push_back({gpu(index)});
  Layer settings{assign(&Work::pattern, request.mode->pattern),
                 assign(&Work::ranks, {std::nullopt, PlaceList(std::move(places))}),
                 assign(&Method::executor, {request.mode->executor}),
                 assign(&Method::multi_signal, request.prelaunch && request.multi_signal),
                 assign(&Measurement::per_transfer, request.verbose)};
  // An atomic is also the default, but for a GPU whose link to the host has none.
  if (request.sync != SyncKind::atomic) settings.push_back(assign(&Method::sync, request.sync));
  if (!request.is_b2b()) return settings;
  constexpr std::size_t kUsualEngine = 8;
  std::vector<std::size_t> engines = request.b2b_engines;
  if (engines.empty() && topology.gpus.at(request.gpus.front()).copy_engines.count() > kUsualEngine)
    engines = {kUsualEngine};
  settings.push_back(assign(&Method::ways, request.ways));
  settings.push_back(assign(&Method::engine_id, engines));
  return settings;
}

Description describe(const Request& request, const Topology& topology) {
  Description description;
  Test& test = description.tests.emplace_back();
  test.name = request.mode->is_collective() ? name_of(request.mode->pattern) : "phases";
  Layer& settings = test.body.settings;
  if (request.mode->is_collective()) {
    settings = collective_settings(request, topology);
  } else {
    settings = {assign(&Measurement::phases, true)};
    TransferSpec& copy = test.body.transfers.emplace_back();
    copy.from = {Place{gpu(request.gpus[0])}};
    copy.to = {Place{gpu(request.gpus[1])}};
  }
  settings.insert(settings.end(),
                  {parser::assign_each(&Work::size, request.sizes), assign(&Method::engine, engine_named("sdma")),
                   assign(&Method::prelaunch, request.prelaunch), assign(&Measurement::warmup, kWarmups),
                   assign(&Measurement::iterations, request.runs - kWarmups), assign(&Measurement::rounds, 1)});
  if (request.map && !request.is_b2b()) settings.emplace_back("engine_map", *request.map);
  if (request.small_rings)
    description.warnings.emplace_back(
        "[WARN] SDMA_QUEUE_SIZE=0 has no effect: each ring is as large as its packets need");
  dropin::record_source(description, "dma-latte.yaml");
  return description;
}

/// When each command was seen to end, rising. The transfers of one command end together.
std::vector<double> command_times(const CaseResult& result, std::size_t most_of_a_gpu) {
  std::map<Device, std::vector<double>> by_gpu;
  for (const TransferTime& one : result.transfers) by_gpu[one.by].push_back(one.mean_us);
  std::vector<double> all;
  for (auto& [device, times] : by_gpu) {
    std::ranges::sort(times);
    for (std::size_t i = times.size() - 1; i > 0 && times.size() > most_of_a_gpu; --i) {
      if (times[i] == times[i - 1]) times.erase(times.begin() + static_cast<std::ptrdiff_t>(i));
    }
    all.insert(all.end(), times.begin(), times.end());
  }
  std::ranges::sort(all);
  return all;
}

/// Its times count from the last doorbell, or from the trigger.
std::string detail_line(const Request& request, const CaseResult& result, const Summary& summary) {
  const double control_us = result.submit_us.value_or(0);
  const auto ns_after_start = [start = request.prelaunch ? 0 : control_us](double us) {
    return std::max(0.0, us - start) * 1e3;
  };
  std::string line =
      fmt::format("  control(ns)={:.0f} schedule_copy(ns)={:.0f}", control_us * 1e3, ns_after_start(summary.mean_us));
  std::size_t number = 0;
  for (const double us : command_times(result, request.commands()))
    line += fmt::format(" xfer{}(ns)={:.0f}", number++, ns_after_start(us));
  return line + '\n';
}

Reply report(const Request& request, const Results& results) {
  // A real machine's output has only DMA-Latte's lines.
  Reply reply{results.machine.simulated ? "# " + printable(reporter::machine_line(results.machine)) + '\n' : ""};
  reply.output += table_head(*request.mode, request.verbose);
  bool any_ran = false;
  for (const CaseResult& result : results.cases) {
    const CaseInfo& info = result.info;
    if (const auto summary = analysis::summarise(result)) {
      any_ran = true;
      reply.output += row_line(result, *summary, request.verbose);
      if (request.verbose && request.mode->is_collective()) reply.output += detail_line(request, result, *summary);
      if (!info.stand_in.empty())
        reply.messages.push_back(fmt::format("[WARN] size {} ran with {}", info.size_bytes, info.stand_in));
    } else if (info.status == Status::unsupported) {
      reply.messages.push_back(fmt::format("[WARN] size {} is left out: {}", info.size_bytes, info.reason));
    } else {
      reply.messages.push_back(fmt::format("[ERROR] size {} FAILED: {}", info.size_bytes, info.reason));
      reply.exit_code = 1;
    }
  }
  if (!any_ran && reply.exit_code == 0 && !results.interrupted) {
    reply.messages.emplace_back("[ERROR] no size could run");
    reply.exit_code = 1;
  }
  return reply;
}

void require_map(const Node& name) {
  try {
    parser::read_named_file(name.text, name.where);
  } catch (const InputError&) {
    throw InputError("Could not open SDMA_MAP file: " + name.text);
  }
}

dropin::Answer answer_request(const dropin::Invocation& invocation) {
  const Request request;
  if (request.map) require_map(*request.map);
  const Topology& topology = invocation.topology();
  if (!topology.nodes.empty()) throw InputError("this is for one node; start one process, with no launcher");
  if (!topology.unusable_gpus.empty()) throw RunError("GPUs are present but unusable: " + topology.unusable_gpus);
  if (const std::size_t needed = std::ranges::max(request.gpus) + 1; needed > topology.gpus.size())
    return Reply{
        fmt::format("Skipping execution: Available #GPUs: {} < Required GPUs: {}\n", topology.gpus.size(), needed)};
  if (const EngineKind sdma = engine_named("sdma"); !topology.offers(sdma)) {
    throw RunError(
        fmt::format("this needs AMD's SDMA engines: {}; 'xferlab run ag' and 'xferlab run aa' use any engine",
                    topology.why_missing(sdma)));
  }
  if (request.is_b2b() && std::max<std::size_t>(1, request.b2b_engines.size()) < request.commands()) {
    return Reply{fmt::format("Skipping execution: B2B_WAYS={} needs {} in B2B_DMA\n", request.ways,
                             counted(request.commands(), "engine"))};
  }
  if (request.runs <= kWarmups) {
    return Reply{table_head(*request.mode, request.verbose),
                 0,
                 {fmt::format("[WARN] NUM_ITER={} leaves no run after the {} warm-ups, so there are no rows",
                              request.runs, kWarmups)}};
  }
  return dropin::Benchmark{describe(request, topology),
                           [request](const Results& results) { return report(request, results); }};
}

}  // namespace

dropin::Answer answer(const dropin::Invocation& invocation) {
  const std::vector<std::string>& words = invocation.arguments;
  if (words.empty()) return answer_request(invocation);
  if (words.front() == "--help" || words.front() == "-h") return Reply{std::string(kUsage)};
  throw InputError(
      fmt::format("unknown argument '{}': variables set what is run, and --help lists them", words.front()));
}

}  // namespace xferlab::interop::latte
