#pragma once

#include <map>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "model/error.hpp"
#include "model/keywords.hpp"
#include "model/knobs.hpp"
#include "model/place.hpp"
#include "model/units.hpp"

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
  random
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
                    Keyword{random, "random"},
                    Keyword{all_gather, "ag"},
                    Keyword{all_to_all, "aa"}};
}

/// Whether the pattern makes a case for each pair of ranks.
constexpr bool is_pairwise(Pattern pattern) { return pattern == Pattern::p2p || pattern == Pattern::ping_pong; }

enum class Algorithm : std::uint8_t { direct, ring };

constexpr auto keywords(Algorithm /*tag*/) {
  return std::array{Keyword{Algorithm::direct, "direct"}, Keyword{Algorithm::ring, "ring"}};
}

/// `automatic` and `sdma` are shorthands that the planner resolves; a plan holds only the other four.
enum class ExecutorKind : std::uint8_t { automatic, parallel, broadcast, swap, b2b, sdma };

constexpr auto keywords(ExecutorKind /*tag*/) {
  using enum ExecutorKind;
  return std::array{Keyword{automatic, "auto"}, Keyword{parallel, "parallel"}, Keyword{broadcast, "broadcast"},
                    Keyword{swap, "swap"},      Keyword{b2b, "b2b"},           Keyword{sdma, "sdma"},
                    Keyword{parallel, "pcpy"},  Keyword{broadcast, "bcst"},    Keyword{b2b, "back-to-back"}};
}

enum class EngineKind : std::uint8_t { automatic, sdma, dma, kernel, tdm, cpu, nic, mpi };

constexpr auto keywords(EngineKind /*tag*/) {
  using enum EngineKind;
  return std::array{Keyword{automatic, "auto"}, Keyword{sdma, "sdma"}, Keyword{dma, "dma"}, Keyword{kernel, "kernel"},
                    Keyword{tdm, "tdm"},        Keyword{cpu, "cpu"},   Keyword{nic, "nic"}, Keyword{mpi, "mpi"}};
}

constexpr bool crosses_nodes(EngineKind engine) { return engine == EngineKind::nic || engine == EngineKind::mpi; }

/// How a queue writes a signal.
enum class SyncKind : std::uint8_t { automatic, fence, fence2, atomic };

constexpr auto keywords(SyncKind /*tag*/) {
  using enum SyncKind;
  return std::array{Keyword{automatic, "auto"}, Keyword{fence, "fence"}, Keyword{fence2, "fence2"},
                    Keyword{atomic, "atomic"}};
}

/// An unusual packet, or an open question about the hardware, that the sdma engine is to try.
enum class Probe : std::uint8_t {
  none,
  nop,
  trap,
  write,
  fused,
  wide_signals,
  any_swap,
  two_way_broadcast,
  poll_greater,
  poll_mask,
  poll_retries,
  read_pointer,
  destroy_parked
};

constexpr auto keywords(Probe /*tag*/) {
  using enum Probe;
  return std::array{Keyword{none, "none"},
                    Keyword{nop, "nop"},
                    Keyword{trap, "trap"},
                    Keyword{write, "write"},
                    Keyword{fused, "fused"},
                    Keyword{wide_signals, "wide-signals"},
                    Keyword{any_swap, "any-swap"},
                    Keyword{two_way_broadcast, "two-way-broadcast"},
                    Keyword{poll_greater, "poll-greater"},
                    Keyword{poll_mask, "poll-mask"},
                    Keyword{poll_retries, "poll-retries"},
                    Keyword{read_pointer, "read-pointer"},
                    Keyword{destroy_parked, "destroy-parked"}};
}

/// The SDMA engine that a GPU is to use for a peer.
struct EngineMap {
  std::map<std::pair<std::size_t, std::size_t>, std::size_t> engines;  // by GPU and peer
  std::shared_ptr<const SourceText> file;                              // unless it was written in place
};

/// Exactly `places`; or else the first `count`, or all, of the job's GPUs or of what `among` says.
struct Ranks {
  enum class Among : std::uint8_t { all, hosts, nics };

  std::optional<std::size_t> count;
  PlaceList places;
  Among among = Among::all;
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

using Doer = std::variant<Side, Device>;

std::string to_string(const Doer& doer);

/// `of_peers` is a case's rate over the median rate of the same case between other devices.
enum class Metric : std::uint8_t { gb_per_s, algbw_gb_per_s, busbw_gb_per_s, time_us, p99_us, speedup, of_peers, gpus };

constexpr auto keywords(Metric /*tag*/) {
  using enum Metric;
  return std::array{Keyword{gb_per_s, "gb_per_s"},
                    Keyword{algbw_gb_per_s, "algbw_gb_per_s"},
                    Keyword{busbw_gb_per_s, "busbw_gb_per_s"},
                    Keyword{time_us, "time_us"},
                    Keyword{p99_us, "p99_us"},
                    Keyword{speedup, "speedup"},
                    Keyword{of_peers, "of_peers"},
                    Keyword{gpus, "gpus"}};
}

struct Bound {
  Metric metric{};
  bool is_floor = true;
  double limit = 0;

  [[nodiscard]] std::string key() const { return (is_floor ? "min_" : "max_") + name_of(metric); }
};

/// A floor and a ceiling for each metric, with no limits.
std::vector<Bound> all_bounds();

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
};

/// Bytes that each rank sends to each, by sender.
struct SizeMatrix {
  std::vector<std::vector<Bytes>> rows;
  std::shared_ptr<const SourceText> file;  // unless it was written in place
};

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

/// One value for every key. Defaults come from the parser's table of keys.
struct Settings : Knobs {
  Bytes size = 0;
  Bytes from_offset = 0;
  Bytes to_offset = 0;
  Blocks blocks;
  Pattern pattern{};
  Ranks ranks;
  Algorithm algorithm{};
  std::shared_ptr<const SizeMatrix> matrix;
  std::size_t root = 0;
  bool bidirectional = false;
  std::optional<std::size_t> stride;  // none: the ranks of one node
  std::size_t laps = 0;
  std::size_t seed = 0;
  ExecutorKind executor{};
  EngineKind engine{};
  Doer by;
  std::vector<std::size_t> engine_id;
  std::optional<std::size_t> peer_engine_id;
  std::optional<std::size_t> workers;
  std::optional<std::size_t> ways;
  std::optional<std::size_t> queues;
  SyncKind sync{};
  EngineMap engine_map;
  Probe probe{};
  bool phases = false;
  bool per_transfer = false;
  bool prelaunch = false;
  bool multi_signal = false;
  LoadKind load{};
  CacheState cache{};
  std::size_t iterations = 0;
  std::size_t warmup = 0;
  std::size_t rounds = 0;
  std::optional<double> precision;
  Micros budget{};
  Micros timeout{};
  Fit fit;
  std::vector<Bound> expect;
};

/// A cell of a report. std::monostate is an empty one.
using Value = std::variant<std::monostate, bool, std::uint64_t, double, std::string>;

struct Field {
  std::string name;
  Value value;

  bool operator==(const Field&) const = default;
};

std::string to_string(const Value& value);
/// An empty value if there is no such field.
Value field_value(const std::vector<Field>& fields, std::string_view name);

}  // namespace xferlab
