#include "interop/transferbench/environment.hpp"

#include "base/text.hpp"
#include "parser/documents/source.hpp"

namespace xferlab::interop::transferbench {
namespace {

/// A row may have several names, which are treated alike.
std::vector<Variable> variable_rows() {
  using enum Treatment;
  using enum Concern;
  constexpr bool kShared = true;
  return {
      {"NUM_ITERATIONS", everywhere, "timed runs (10); a negative count is seconds, and 0 is endless"},
      {"NUM_WARMUPS", everywhere, "untimed runs before them (3)"},
      {"BYTE_OFFSET", everywhere, "bytes skipped at the start of each buffer (0)"},
      {"GFX_BLOCK_SIZE GFX_UNROLL", everywhere, "a kernel's threads in a block (256), and its unroll (4)"},
      {"MIN_VAR_SUBEXEC MAX_VAR_SUBEXEC", everywhere, "the counts to try where WORKERS is 0"},
      {"IB_GID_INDEX NIC_CHUNK_BYTES NIC_SERVICE_LEVEL NIC_TRAFFIC_CLASS", everywhere, "settings of the NICs"},
      {"TB_STORAGE_PATHS", everywhere, "the folders of memory S"},

      {"NUM_SUBITERATIONS", drop_in, "repeats in one timed run, whose time is divided among them (1)"},
      {"ALWAYS_VALIDATE", drop_in, "1 validates every timed run, and not only the first and the last"},
      {"GFX_TEMPORAL", drop_in, "3 has a kernel stream past the caches (0)"},
      {"USE_HIP_EVENTS", drop_in, "0 has the host time every transfer (1)"},
      {"SWEEP_MIN_POW2 SWEEP_MAX_POW2 SAMPLING_FACTOR", drop_in, "the sizes where SIZE is 0 (10, 29 and 1)"},
      {"SHOW_ITERATIONS", drop_in, "1 shows each timed run, or in p2p their spread"},
      {"SHOW_PERCENTILES", drop_in, "percentiles of the times to show, as in 50,99"},
      {"HIDE_ENV", drop_in, "1 leaves out the list of settings"},
      {"OUTPUT_TO_CSV SHOW_BORDERS", drop_in, "the layout of tables (0 and 1)", any, {}, kShared},

      {"NUM_CPU_DEVICES NUM_GPU_DEVICES CPU_MEM_TYPE GPU_MEM_TYPE MEM_TYPE USE_FINE_GRAIN USE_REMOTE_READ", preset,
       "the devices and the memory of several presets"},
      {"P2P_MODE NUM_CPU_SE NUM_GPU_SE USE_GPU_DMA", preset, "of p2p"},
      {"A2A_DIRECT A2A_LOCAL A2A_MODE NUM_SUB_EXEC NUM_QUEUE_PAIRS SHOW_DETAILS USE_DMA_EXEC", preset, "of a2a"},
      {"NUM_SUB_EXECS NUM_CUS BLOCKSIZES UNROLLS SHOW_MIN_ONLY USE_SPRAY", preset, "of a2asweep"},
      {"LOCAL_IDX REMOTE_IDX SWEEP_MIN SWEEP_MAX", preset, "of scaling and schmoo"},
      {"SIZE_LIST TEST_LIST GFX_SE_LIST SE_MAX_BYTES RUN_PARALLEL USE_BDMA", preset, "of smoketest"},
      {"LIMIT_UDIR LIMIT_BDIR LIMIT_A2A", preset, "the floors of healthcheck's links, in GB/s"},
      {"VERBOSE", preset, "of a2asweep and healthcheck", any, {}, kShared},
      {"BATCHSIZES CONTINUE_ON_ERROR CRITERIA ELEM_BYTES EXE_INDEX GFX_TRANSFER GRIDSIZES GROUP_SIZE GROUP_STRIDE "
       "LDS_BYTES LOCAL_COPY NIC_PARALLEL_LEVEL NUM_BUFFERS NUM_GROUPS NUM_LAPS NUM_PLANES NUM_RESULTS OUTPUT_FORMAT "
       "PARALLEL_LVL PARALLEL_NODE RING_SIZE STRIDE SWEEP_DIR SWEEP_DST SWEEP_EXE SWEEP_FILE SWEEP_RAND_BYTES "
       "SWEEP_SEED SWEEP_SRC SWEEP_TEST_LIMIT SWEEP_TIME_LIMIT SWEEP_XGMI_MAX SWEEP_XGMI_MIN TDM_TRANSFER USE_CPU_MEM "
       "USE_EXT_LAUNCH USE_RDMA_READ",
       preset, "of presets that xferlab refuses, or of several ranks"},

      {"GPU_MAX_HW_QUEUES", runtime, "the hardware queues of HIP", any, {}, kShared},

      {"VALIDATE_DIRECT VALIDATE_SOURCE USE_PREP_KERNEL", harmless,
       "xferlab fills and validates in its own way, outside the timed span", any, 0},
      {"GFX_SINGLE_TEAM", harmless, "xferlab's kernels divide a buffer among their blocks in their own way"},
      {"USE_HSA_DMA", harmless, "executor D always writes to the copy engines of an AMD GPU itself", any, 0},
      {"HSA_ENABLE_SDMA", harmless, "it reaches only executor B, since D writes to the copy engines itself", any, 1,
       kShared},
      {"ROCE_VERSION IP_ADDRESS_FAMILY", harmless, "IB_GID_INDEX chooses a NIC's address"},
      {"USE_INTERACTIVE TB_PAUSE", harmless, "xferlab does not pause", any, 0},
      {"TB_VERBOSE TB_DUMP_LINES", harmless, "xferlab has no such log", any, 0},
      {"TB_DUMP_CFG_FILE", harmless, "--describe prints what would run"},
      {"TB_RANK TB_MASTER_ADDR TB_MASTER_PORT TB_SINGLE_LOG TB_FORCE_SINGLE_POD", harmless, "there is one rank", any,
       0},
      {"TB_STORAGE_ALLOW_OVERWRITE TB_STORAGE_ALLOW_BLOCK_WRITE", harmless, "xferlab writes only files that it makes",
       any, 0},

      {"FILL_PATTERN FILL_COMPRESS", refused, "xferlab moves its own test data, which it validates"},
      {"BLOCK_BYTES", refused, "xferlab's engines divide a transfer in their own way", any, 256},
      {"TB_NUM_RANKS", refused, "it acts on one node; 'xferlab run' under mpirun spans several", any, 1},
      {"USE_PCIE_INDEX", refused, "GPUs are numbered as their runtime numbers them", any, 0},
      {"USE_HIP_CALL", refused, "executor D is what uses the copy engines"},
      {"TB_SHOW_ALL_NUMA", refused, "presets leave out NUMA nodes that have no processors", hidden_host, 0},
      {"CU_MASK XCC_PREF_TABLE", refused, "xferlab does not choose a kernel's compute units", kernel},
      {"USE_XCC_FILTER", refused, "xferlab does not choose a kernel's chiplets", kernel, 0},
      {"GFX_BLOCK_ORDER BLOCK_ORDER GFX_WAVE_ORDER GFX_SE_TYPE GFX_KERNEL GPU_KERNEL SHARED_MEM_BYTES", refused,
       "xferlab's kernels have no such choice", kernel, 0},
      {"GFX_WORD_SIZE", refused, "xferlab's kernels always take the widest words", kernel, 4},
      {"USE_SINGLE_STREAM", refused, "a GPU's transfers always share one kernel", kernel, 1},
      {"TDM_BLOCK_SIZE", refused, "xferlab's bulk copies choose their own shape", bulk_copy, 256},
      {"TDM_BLOCK_ORDER TDM_LDS_BYTES", refused, "xferlab's bulk copies choose their own shape", bulk_copy, 0},
      {"TB_NIC_FILTER CLOSEST_NIC", refused, "xferlab numbers every NIC; executor I names one", nic},
      {"IB_PORT_NUMBER", refused, "xferlab uses the first active port of a NIC", nic, 1},
      {"NIC_RELAX_ORDER", refused, "xferlab always asks for relaxed ordering", nic, 1},
      {"NIC_CQ_POLL_BATCH", refused, "xferlab has no such choice", nic, 4},
  };
}

}  // namespace

bool Variable::is_asked_for() const {
  const auto value = parser::variable(name);
  return value && (!usual || to_unsigned(value->text) != usual);
}

std::span<const Variable> all_variables() {
  static const std::vector<Variable> kAll = [] {
    std::vector<Variable> all;
    for (const Variable& row : variable_rows()) {
      for (const auto name : split(row.name, ' ')) all.emplace_back(row).name = name;
    }
    return all;
  }();
  return kAll;
}

std::optional<Node> timed_iterations() {
  auto value = parser::variable("NUM_ITERATIONS");
  return value && (value->text.starts_with('-') || value->text == "0") ? value : std::nullopt;
}

}  // namespace xferlab::interop::transferbench
