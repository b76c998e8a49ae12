#include "parser/transferbench/config.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>

#include <bit>
#include "model/environment.hpp"
#include "parser/keys.hpp"
#include "parser/transferbench/expansion.hpp"
#include "parser/transferbench/storage.hpp"
#include "parser/values.hpp"

namespace xferlab::transferbench {
namespace {

constexpr std::string_view kIdleVariables =
    "NUM_SUBITERATIONS ALWAYS_VALIDATE VALIDATE_DIRECT VALIDATE_SOURCE BLOCK_BYTES HIDE_ENV SHOW_ITERATIONS "
    "SHOW_PERCENTILES SAMPLING_FACTOR SWEEP_MIN_POW2 SWEEP_MAX_POW2 USE_SINGLE_STREAM USE_HIP_EVENTS GFX_WORD_SIZE "
    "GFX_TEMPORAL GFX_SINGLE_TEAM GFX_KERNEL GFX_BLOCK_ORDER GFX_WAVE_ORDER GFX_SE_TYPE CU_MASK XCC_PREF_TABLE "
    "USE_HSA_DMA USE_INTERACTIVE USE_FINE_GRAIN FILL_PATTERN FILL_COMPRESS TB_DUMP_CFG_FILE TB_VERBOSE TDM_BLOCK_SIZE "
    "TDM_LDS_BYTES TDM_BLOCK_ORDER IB_PORT_NUMBER ROCE_VERSION IP_ADDRESS_FAMILY NIC_RELAX_ORDER NIC_CQ_POLL_BATCH "
    "TB_NIC_FILTER TB_NUM_RANKS TB_RANK TB_MASTER_ADDR TB_MASTER_PORT TB_SINGLE_LOG TB_SHOW_ALL_NUMA "
    "TB_FORCE_SINGLE_POD TB_STORAGE_ALLOW_OVERWRITE TB_STORAGE_ALLOW_BLOCK_WRITE";

constexpr std::string_view kAppliedVariables =
    "NUM_ITERATIONS NUM_WARMUPS BYTE_OFFSET GFX_BLOCK_SIZE GFX_UNROLL IB_GID_INDEX NIC_CHUNK_BYTES NIC_SERVICE_LEVEL "
    "NIC_TRAFFIC_CLASS MIN_VAR_SUBEXEC MAX_VAR_SUBEXEC TB_STORAGE_PATHS";

constexpr std::string_view kPresetVariables =
    "A2A_DIRECT A2A_LOCAL A2A_MODE BATCHSIZES BLOCKSIZES CONTINUE_ON_ERROR CPU_MEM_TYPE CRITERIA ELEM_BYTES EXE_INDEX "
    "GFX_SE_LIST GFX_TRANSFER GPU_MEM_TYPE GRIDSIZES GROUP_STRIDE LDS_BYTES LOCAL_COPY LOCAL_IDX MEM_TYPE "
    "NIC_PARALLEL_LEVEL NUM_BUFFERS NUM_CPU_DEVICES NUM_CPU_SE NUM_GPU_DEVICES NUM_GPU_SE NUM_GROUPS NUM_LAPS "
    "NUM_PLANES "
    "NUM_QUEUE_PAIRS NUM_RESULTS NUM_SUB_EXEC NUM_SUB_EXECS OUTPUT_FORMAT P2P_MODE PARALLEL_LVL PARALLEL_NODE "
    "REMOTE_IDX "
    "RING_SIZE SHOW_DETAILS SIZE_LIST STRIDE SWEEP_DIR SWEEP_DST SWEEP_EXE SWEEP_FILE SWEEP_MAX SWEEP_MIN "
    "SWEEP_RAND_BYTES SWEEP_SEED SWEEP_SRC SWEEP_TEST_LIMIT SWEEP_TIME_LIMIT SWEEP_XGMI_MAX SWEEP_XGMI_MIN "
    "TDM_TRANSFER "
    "TEST_LIST UNROLLS USE_BDMA USE_CPU_MEM USE_DMA_EXEC USE_GPU_DMA USE_RDMA_READ USE_REMOTE_READ USE_SPRAY "
    "LIMIT_A2A LIMIT_BDIR LIMIT_UDIR NUM_CUS SHOW_MIN_ONLY";

class ConfigReader {
 public:
  ConfigReader(Source source, const Topology& topology, VariableNames taken)
      : source_(std::move(source)), topology_(&topology), taken_(std::move(taken)) {}

  Description read_variables() {
    read_environment();
    warn_of_idle_search();
    return std::move(result_);
  }

  Description read() {
    result_.sources = {*source_};
    result_.from_transferbench = true;
    read_environment();
    int number = 0;
    for (const auto text : split(source_->text, '\n')) {
      const SourceLocation start{source_, ++number, 1};
      if (is_test_line(text)) {
        add_test(parse_line(text, start), start);
      } else if (text.starts_with("##")) {
        result_.remarks.push_back(fmt::format("before test{}: {}", result_.tests.size() + 1, text));
      } else if (!trim(text).empty() && !trim(text).starts_with('#')) {
        warn(start, "this line does not start with a number, so it is skipped");
      }
    }
    if (result_.tests.empty()) throw InputError({source_}, "no line is a test; one looks like: 1 4 (G0->G0->G1)");
    if (!searched_) warn_of_idle_search();
    return std::move(result_);
  }

 private:
  void warn(const SourceLocation& where, const std::string& text) {
    result_.warnings.push_back(fmt::format("{}: warning: {}", to_string(where), text));
  }

  void warn_if_set(std::string_view name) {
    if (variable(name) && !taken_.contains(name))
      result_.warnings.push_back(fmt::format("warning: {} is set, and has no effect in xferlab", name));
  }

  void warn_of_idle_search() {
    for (const auto* name : {"MIN_VAR_SUBEXEC", "MAX_VAR_SUBEXEC"}) warn_if_set(name);
  }

  /// Gives the variable to `apply`, if it is set. A value that xferlab has no use for is a warning, and not an error.
  template <class Apply>
  void take(const char* name, const Apply& apply) {
    const auto value = variable(name);
    if (!value || taken_.contains(name)) return;
    try {
      const std::string remark = fmt::format("{}={} was applied{}", name, value->text, apply(*value));
      if (std::ranges::count(result_.remarks, remark) == 0) result_.remarks.push_back(remark);
    } catch (const InputError&) {
      result_.warnings.push_back(fmt::format("warning: {}={} is beyond xferlab, and has no effect", name, value->text));
    }
  }

  std::size_t setting_from(const char* name, std::size_t least, std::size_t fallback) {
    take(name, [&](const Node& value) {
      fallback = read_count(value, least);
      return "";
    });
    return fallback;
  }

  void read_environment() {
    const auto set = [this](const char* key, std::size_t value) {
      result_.defaults.push_back({key, Node::scalar(std::to_string(value), {source_})});
    };
    set("size", 256 * kMiB);
    set("per_transfer", 1);
    const auto iterations = variable("NUM_ITERATIONS");
    const bool timed = iterations && (iterations->text.starts_with('-') || iterations->text == "0");
    if (timed && !taken_.contains("NUM_ITERATIONS"))
      result_.warnings.emplace_back(
          "warning: NUM_ITERATIONS asks for a timed or endless run, which has no effect here; use --duration");
    set("iterations", timed ? 10 : setting_from("NUM_ITERATIONS", 1, 10));
    set("warmup", setting_from("NUM_WARMUPS", 0, 3));
    const std::size_t offset = setting_from("BYTE_OFFSET", 0, 0);
    set("from_offset", offset);
    set("to_offset", offset);
    for (const auto& [name, key] : {std::pair("GFX_BLOCK_SIZE", "threads"),
                                    {"IB_GID_INDEX", "gid_index"},
                                    {"NIC_CHUNK_BYTES", "max_message"},
                                    {"NIC_SERVICE_LEVEL", "service_level"},
                                    {"NIC_TRAFFIC_CLASS", "traffic_class"}}) {
      take(name, [this, own = find_key(key)](const Node& value) {
        if (value.text == "-1") return " as the default";
        Settings scratch;
        own->read(value, scratch);
        result_.defaults.push_back({std::string(own->name), value});
        return "";
      });
    }
    take("GFX_UNROLL", [&set](const Node& value) {
      const std::size_t asked = read_count(value, 1);
      const std::size_t unroll = std::bit_floor(std::min<std::size_t>(asked, 8));
      set("unroll", unroll);
      return unroll == asked ? "" : fmt::format(" as unroll {}", unroll);
    });
    for (const auto names : {kIdleVariables, kPresetVariables}) {
      for (const auto name : split(names, ' ')) warn_if_set(name);
    }
  }

  /// A sub-executor count of 0 asks for every count, which becomes a sweep.
  void add_search(const Line& line, Test& test) {
    const auto searches = [](const TransferTerm& term) { return term.sub_executors == 0; };
    if (std::ranges::none_of(line.transfers, searches)) return;
    if (!std::ranges::all_of(line.transfers,
                             [&](const TransferTerm& term) { return searches(term) && term.executor.letter == 'G'; })) {
      throw InputError(test.where,
                       "a sub-executor count of 0 is for lines on which every transfer has it, and executor G");
    }
    searched_ = true;
    std::map<std::string, std::size_t> on_gpu;
    std::size_t most = 1;
    for (const auto& transfer : test.body.transfers)
      most = std::max(most, ++on_gpu[find_assignment(transfer.settings, "by")->value.text]);
    const std::size_t first = setting_from("MIN_VAR_SUBEXEC", 1, 1);
    std::size_t last = setting_from("MAX_VAR_SUBEXEC", 0, 0);
    if (last == 0) last = topology_->has(gpu(0)) ? topology_->gpu_info(gpu(0)).compute_units / most : 1;
    Node counts = Node::list();
    for (std::size_t count = first; count <= std::clamp(last, first, first + limits::kCases); ++count)
      counts.items.push_back(Node::scalar(std::to_string(count), test.where));
    test.body.settings.push_back({"workers", counts});
  }

  void add_test(const Line& line, const SourceLocation& start) {
    Test test;
    test.name = fmt::format("test{}", result_.tests.size() + 1);
    test.where = start;
    test.body.settings = result_.defaults;
    const auto is_u = [](const MemoryTerm& memory) { return memory.letter == 'U'; };
    bool has_u = false;
    for (const auto& term : line.transfers) {
      add_transfers(term, *topology_, test);
      has_u = has_u || std::ranges::any_of(term.sources, is_u) || std::ranges::any_of(term.destinations, is_u);
    }
    add_search(line, test);
    add_disks(test, result_);
    from_wildcards_ += test.body.transfers.size() - line.transfers.size();
    if (from_wildcards_ > limits::kWildcardTransfers * topology_->members().size()) {
      throw InputError(start, fmt::format("wildcard expansion is over the limit of {} transfers in a file",
                                          limits::kWildcardTransfers));
    }
    if (has_u)
      warn(start, "U is taken as uncached GPU memory, as since TransferBench 1.66; for pageable host memory write H");
    if (!line.surplus.empty())
      warn(start, fmt::format("'{}' follows the last announced transfer, and is ignored", line.surplus));
    result_.tests.push_back(std::move(test));
  }

  Source source_;
  const Topology* topology_;
  VariableNames taken_;
  Description result_;
  bool searched_ = false;
  std::size_t from_wildcards_ = 0;
};

}  // namespace

std::optional<Node> variable(std::string_view name) {
  const std::string value = environment_variable(std::string(name)).value_or("");
  if (value.empty()) return std::nullopt;
  return Node::scalar(value, {make_source(std::string(name), value), 1, 1});
}

std::vector<std::string_view> set_variables() {
  std::vector<std::string_view> set;
  for (const auto names : {kAppliedVariables, kIdleVariables, kPresetVariables}) {
    for (const auto name : split(names, ' ')) {
      if (variable(name)) set.push_back(name);
    }
  }
  return set;
}

std::vector<std::string> preset_warnings() {
  std::vector<std::string> warnings;
  for (const auto name : set_variables()) {
    warnings.push_back(
        fmt::format("warning: TransferBench's {} is set, and has no effect on xferlab's presets; use --set", name));
  }
  return warnings;
}

bool is_config(const SourceText& source) {
  bool any_test = false;
  for (const auto line : split(source.text, '\n')) {
    const std::string text = lower_case(trim(line));
    if (text.empty() || text.starts_with('#')) continue;
    if (is_test_line(text)) any_test = true;
    // Prose may come before the first test, but YAML and JSON show themselves by then.
    if (any_test || text.find_first_of(":{[") != std::string::npos) break;
  }
  const bool has_description_key =
      lower_case(source.text).find("tests") != std::string::npos || source.text.find("extends") != std::string::npos;
  return any_test || source.name == "--line" || (lower_case(source.name).ends_with(".cfg") && !has_description_key);
}

Description read_config(const Source& source, const Topology& topology, const VariableNames& taken) {
  return ConfigReader(source, topology, taken).read();
}

Description read_variables(const VariableNames& taken) {
  const Topology none;
  return ConfigReader(make_source("TransferBench's variables", ""), none, taken).read_variables();
}

}  // namespace xferlab::transferbench
