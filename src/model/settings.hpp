#pragma once

#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "base/error.hpp"
#include "base/keywords.hpp"
#include "base/units.hpp"
#include "model/element_type.hpp"
#include "model/engine_kind.hpp"
#include "model/kv_cache.hpp"
#include "model/place.hpp"
#include "model/profile_choice.hpp"
#include "model/shape.hpp"

namespace xferlab {

enum class Pattern : std::uint8_t {
  none,
  all_gather,
  all_to_all,
  p2p,
  broadcast,
  gather,
  scatter,
  ring,
  ping_pong,
  latency,
  random,
  reduce,
  reduce_scatter,
  all_reduce
};

constexpr auto keywords(Pattern /*tag*/) {
  using enum Pattern;
  return std::array{Keyword{none, "none"},
                    Keyword{all_gather, "all-gather"},
                    Keyword{all_to_all, "all-to-all"},
                    Keyword{p2p, "p2p"},
                    Keyword{broadcast, "broadcast"},
                    Keyword{gather, "gather"},
                    Keyword{scatter, "scatter"},
                    Keyword{ring, "ring"},
                    Keyword{ping_pong, "ping-pong"},
                    Keyword{latency, "latency"},
                    Keyword{random, "random"},
                    Keyword{reduce, "reduce"},
                    Keyword{reduce_scatter, "reduce-scatter"},
                    Keyword{all_reduce, "all-reduce"},
                    Keyword{all_gather, "ag"},
                    Keyword{all_to_all, "aa"}};
}

/// Whether the pattern makes a case for each pair of ranks.
constexpr bool is_pairwise(Pattern pattern) {
  return pattern == Pattern::p2p || pattern == Pattern::ping_pong || pattern == Pattern::latency;
}

/// Whether the pattern adds its ranks' inputs.
constexpr bool is_reduction(Pattern pattern) {
  return pattern == Pattern::reduce || pattern == Pattern::reduce_scatter || pattern == Pattern::all_reduce;
}

enum class Algorithm : std::uint8_t { direct, ring, one_shot, hierarchical };

constexpr auto keywords(Algorithm /*tag*/) {
  using enum Algorithm;
  return std::array{Keyword{direct, "direct"}, Keyword{ring, "ring"}, Keyword{one_shot, "one-shot"},
                    Keyword{hierarchical, "hierarchical"}};
}

enum class ExecutorKind : std::uint8_t { automatic, parallel, broadcast, swap, b2b };

constexpr auto keywords(ExecutorKind /*tag*/) {
  using enum ExecutorKind;
  return std::array{Keyword{automatic, "auto"}, Keyword{parallel, "parallel"}, Keyword{broadcast, "broadcast"},
                    Keyword{swap, "swap"},      Keyword{b2b, "b2b"},           Keyword{parallel, "pcpy"},
                    Keyword{broadcast, "bcst"}, Keyword{b2b, "back-to-back"}};
}

struct ExecutorChoice {
  ExecutorKind kind{};
  EngineKind engine = {};  // if its name was given, which is short for `parallel` on it
};

/// How a queue writes a signal.
enum class SyncKind : std::uint8_t { automatic, fence, fence2, atomic };

constexpr auto keywords(SyncKind /*tag*/) {
  using enum SyncKind;
  return std::array{Keyword{automatic, "auto"}, Keyword{fence, "fence"}, Keyword{fence2, "fence2"},
                    Keyword{atomic, "atomic"}};
}

/// Exactly `places`; or else the first `count`, or all, of the job's GPUs or of what `among` says.
struct Ranks {
  enum class Among : std::uint8_t { all, hosts, nics };

  std::optional<std::size_t> count;
  PlaceList places;
  Among among = Among::all;
  std::optional<SourceLocation> lone = {};  // where just one was asked for, which few engines can run
};

constexpr auto keywords(Ranks::Among /*tag*/) {
  using enum Ranks::Among;
  return std::array{Keyword{all, "all"}, Keyword{hosts, "hosts"}, Keyword{nics, "nics"}};
}

/// "8@gpu0" or "[gpu0, gpu1]".
std::string to_string(const PlaceList& list);

/// The end of a transfer whose device does the work: pushing from the source, or pulling from the destination.
enum class Side : std::uint8_t { automatic, source, destination };

constexpr auto keywords(Side /*tag*/) {
  using enum Side;
  return std::array{Keyword{automatic, "auto"}, Keyword{source, "source"}, Keyword{destination, "destination"}};
}

using WorkingEnd = std::variant<Side, Device>;

std::string to_string(const WorkingEnd& working_end);

/// What an expectation is on: a column that the table of columns marks as `judged`, or one of those below.
struct Metric {
  std::string_view name;

  bool operator==(const Metric&) const = default;
};

inline constexpr Metric kRateMetric{"gb_per_s"};
inline constexpr Metric kTimeMetric{"time_us"};
inline constexpr Metric kTailMetric{"p99_us"};
inline constexpr Metric kOfBoundMetric{"of_bound"};
inline constexpr Metric kOfBottleneckMetric{"of_bottleneck"};
constexpr bool is_share_of_hardware(Metric metric) { return metric == kOfBoundMetric || metric == kOfBottleneckMetric; }
/// A case's rate over the median rate of the same case between other devices.
inline constexpr Metric kOfPeersMetric{"of_peers"};
inline constexpr Metric kGpusMetric{"gpus"};
/// The same as `of_bottleneck`, but only where the case's engine is known to reach that part's rate.
inline constexpr Metric kOfKnownRateMetric{"of_known_rate"};
/// The share of the runs that took several times as long as usual.
inline constexpr Metric kStallShareMetric{"stall_share"};

struct Expectation {
  Metric metric{};
  bool is_floor = true;
  double limit = 0;
  bool where_known = false;  // a case that has no such figure is excused
  bool allow_noise = false;  // a miss counts only if the machine's noise does not explain it

  [[nodiscard]] std::string key() const { return (is_floor ? "min_" : "max_") + std::string(metric.name); }

  bool operator==(const Expectation&) const = default;
};

struct Fit {
  bool enabled = false;
  std::optional<Bytes> host_limit;
};

/// Where the blocks of a transfer lie at one of its ends.
enum class Layout : std::uint8_t { packed, shuffled, strided };
constexpr auto keywords(Layout /*tag*/) {
  using enum Layout;
  return std::array{Keyword{packed, "packed"}, Keyword{shuffled, "shuffled"}, Keyword{strided, "strided"}};
}

struct Blocks {
  std::size_t count = 0;  // 0: the transfer is one piece
  Layout from{};
  Layout to{};
  std::size_t seed = 1;
  std::size_t spread = 2;  // slots for each block, where they are not packed
  bool merge = false;      // blocks that are neighbours at every end become one copy
  /// Of each block, if they differ. The transfer's size is then that of a slot, which holds the largest.
  std::shared_ptr<const std::vector<Bytes>> sizes = {};

  bool operator==(const Blocks&) const = default;
};

/// Bytes that each rank sends to each, by sender.
struct SizeMatrix {
  std::vector<std::vector<Bytes>> rows;
  std::shared_ptr<const SourceText> file;  // unless it was written in place
  PlaceList places;                        // if its labels name others than the first GPUs
};

/// The part of a case with compute steps that is run.
enum class RunOnly : std::uint8_t { all, copies, compute };
constexpr auto keywords(RunOnly /*tag*/) {
  using enum RunOnly;
  return std::array{Keyword{all, "all"}, Keyword{copies, "copies"}, Keyword{compute, "compute"}};
}

/// Work that runs beside the transfers.
enum class LoadKind : std::uint8_t { none, compute, memory };
constexpr auto keywords(LoadKind /*tag*/) {
  using enum LoadKind;
  return std::array{Keyword{none, "none"}, Keyword{compute, "compute"}, Keyword{memory, "memory"}};
}

enum class CacheState : std::uint8_t { hot, cold };
constexpr auto keywords(CacheState /*tag*/) {
  return std::array{Keyword{CacheState::hot, "hot"}, Keyword{CacheState::cold, "cold"}};
}

enum class ClockChoice : std::uint8_t { automatic, host, gpu };
constexpr auto keywords(ClockChoice /*tag*/) {
  using enum ClockChoice;
  return std::array{Keyword{automatic, "auto"}, Keyword{host, "host"}, Keyword{gpu, "gpu"}};
}

// Each key is a member of one of the next three, and that is what says whether two cases do the same job.

/// What is moved.
struct Work {
  Bytes size = 0;
  Axis rows;
  Axis planes;
  Pattern pattern{};
  Ranks ranks;
  std::shared_ptr<const SizeMatrix> matrix;
  Bytes matrix_unit = 1;
  bool transpose = false;
  std::shared_ptr<const KvCache> kv_cache;
  std::size_t root = 0;
  bool own_chunk = false;
  bool bidirectional = false;
  std::optional<std::size_t> stride;  // none: the ranks of one node
  std::size_t laps = 0;
  std::optional<std::size_t> loads;
  std::size_t times = 1;
  bool background = false;
  std::size_t seed = 0;
  ProfileWindow window;
  std::vector<StreamChoice> streams;  // none: all
  Pace pace{};
  Pattern goal{};  // of listed transfers
  ElementType dtype{};
  std::size_t repeat = 1;
  RunOnly run_only{};

  /// A cell of the matrix, in units.
  [[nodiscard]] Bytes matrix_cell(std::size_t from, std::size_t to) const {
    return transpose ? matrix->rows[to][from] : matrix->rows[from][to];
  }
  [[nodiscard]] Bytes row_count() const { return rows.count * planes.count; }
  /// The pattern, or else what the listed transfers must carry out.
  [[nodiscard]] Pattern collective() const { return pattern != Pattern::none ? pattern : goal; }
};

/// How it is moved.
struct Method {
  Bytes from_offset = 0;
  Bytes to_offset = 0;
  Blocks blocks;
  Algorithm algorithm{};
  std::optional<std::size_t> group_size;
  std::optional<Bytes> chunk_size;
  ExecutorChoice executor;
  EngineKind engine;
  WorkingEnd by;
  std::vector<std::size_t> engine_id;
  std::optional<std::size_t> peer_engine_id;
  std::optional<std::size_t> workers;
  std::optional<std::size_t> ways;
  std::optional<std::size_t> queues;
  SyncKind sync{};
  bool prelaunch = false;
  bool multi_signal = false;
  EngineOptions options;
};

/// How it is timed and judged.
struct Measurement {
  bool phases = false;
  bool per_transfer = false;
  LoadKind load{};
  CacheState cache{};
  ClockChoice clock{};
  std::size_t iterations = 0;
  std::size_t warmup = 0;
  std::size_t rounds = 0;
  std::optional<double> precision;
  Micros budget{};
  Micros timeout{};
  Fit fit;
  std::vector<Expectation> expect;
};

/// One value for every key. Defaults come from the table of keys.
struct Settings : Work, Method, Measurement {
  /// Whether queues are filled behind a gate. A GPU's clock would otherwise time the host's filling of them.
  [[nodiscard]] bool gated() const { return prelaunch || clock == ClockChoice::gpu; }
  [[nodiscard]] bool is_hierarchical() const {
    return collective() != Pattern::none && algorithm == Algorithm::hierarchical;
  }
};

/// A cell of a report. std::monostate is an empty one.
using Value = std::variant<std::monostate, bool, std::uint64_t, double, std::string>;

struct Field {
  std::string name;
  Value value;

  bool operator==(const Field&) const = default;
};

std::string to_string(const Value& value);
/// Nothing unless it is a count or a number.
std::optional<double> as_number(const Value& value);
/// An empty value if there is no such field.
Value field_value(const std::vector<Field>& fields, std::string_view name);

}  // namespace xferlab
