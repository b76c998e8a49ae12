#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "model/net_effect.hpp"
#include "model/note.hpp"
#include "model/settings.hpp"

namespace xferlab {

enum class Status : std::uint8_t { ok, unsupported, invalid, timeout, error };

constexpr auto keywords(Status /*tag*/) {
  using enum Status;
  return std::array{Keyword{ok, "ok"}, Keyword{unsupported, "unsupported"}, Keyword{invalid, "invalid"},
                    Keyword{timeout, "timeout"}, Keyword{error, "error"}};
}

/// What joins the ends of a case's transfers.
enum class LinkClass : std::uint8_t {
  none,
  local,
  numa,
  near_host,
  far_host,
  direct,
  pcie,
  xgmi,
  nvlink,
  network,
  nic_loopback,
  nic_within_node,
  same_host,
  disk,
  mixed
};

constexpr auto keywords(LinkClass /*tag*/) {
  using enum LinkClass;
  return std::array{Keyword{none, "none"},
                    Keyword{local, "local"},
                    Keyword{numa, "numa"},
                    Keyword{near_host, "host"},
                    Keyword{far_host, "far host"},
                    Keyword{direct, "direct"},
                    Keyword{pcie, "pcie"},
                    Keyword{xgmi, "xgmi"},
                    Keyword{nvlink, "nvlink"},
                    Keyword{network, "network"},
                    Keyword{nic_loopback, "nic loopback"},
                    Keyword{nic_within_node, "nic within a node"},
                    Keyword{same_host, "processes of one host"},
                    Keyword{disk, "disk"},
                    Keyword{mixed, "mixed"}};
}

/// One direction of a link.
struct Way {
  Place from;
  Place to;

  auto operator<=>(const Way&) const = default;
};

inline std::string to_string(const Way& way) { return to_string(way.from) + " -> " + to_string(way.to); }

/// What a case's record says of it beside its settings. A plan gives these, and so does a saved file.
struct CaseFacts {
  PlaceList sources;  // each once
  PlaceList destinations;
  PlaceList placement;  // of its ranks
  LinkClass link{};
  bool delegated = false;  // to a library, which chooses the schedule
  bool has_matrix = false;
  EngineKind engine = {};  // none if it has several, or was refused before one was chosen
  std::uint64_t blocks = 1;
  std::uint64_t items = 0;  // that a run moves, if its generator counts any, as one of KV caches counts tokens
  bool strided = false;     // some of its transfers have `rows` or `planes`
  std::vector<std::string> placing_columns = {};  // of `by` and `each`, where they name places, in which peers differ

  /// If all of it goes from one place to one place.
  [[nodiscard]] std::optional<Way> way() const {
    if (sources.size() != 1 || destinations.size() != 1) return std::nullopt;
    return Way{sources[0], destinations[0]};
  }
  /// For its memory, its ranks or its engine.
  [[nodiscard]] bool needs_gpu() const;
  /// Whether the host's own threads move its bytes, as a GPU's runtime also has them do for pageable memory.
  [[nodiscard]] bool is_copied_by_host() const;
  bool operator==(const CaseFacts&) const = default;
};

/// What statistics, verdicts and reports need to know of a case, as values. `traits_of` makes it.
struct Traits : CaseFacts {
  Pattern pattern{};          // or the goal
  bool own_schedule = false;  // so that `algorithm` says nothing
  Algorithm algorithm{};
  CacheState cache{};
  ElementType dtype{};
  ClockChoice clock{};  // as it was asked for
  bool has_load = false;
  std::uint64_t laps = 1;
  std::uint64_t repeat = 1;
  std::uint64_t rows = 1;  // of a collective, over all planes
  std::vector<Expectation> expectations;
  std::optional<double> precision;
  Micros budget{};

  /// How often a run does its pattern at the size that the row gives.
  [[nodiscard]] std::uint64_t collectives() const { return blocks * rows * repeat; }
  bool operator==(const Traits&) const = default;
};

/// A list whose copies share it, since a fleet has each case's on thousands of nodes.
class SharedFields {
 public:
  SharedFields() : SharedFields(std::vector<Field>{}) {}
  explicit SharedFields(std::vector<Field> fields)
      : fields_(std::make_shared<const std::vector<Field>>(std::move(fields))) {}

  [[nodiscard]] const std::vector<Field>& all() const { return *fields_; }
  bool operator==(const SharedFields& other) const { return all() == other.all(); }

 private:
  std::shared_ptr<const std::vector<Field>> fields_;
};

enum class ComponentKind : std::uint8_t { other, gpu, host, nic, pcie_switch, gpu_switch };

/// Something that links join.
struct Component {
  std::string name;  // "node1/gpu3", "switch0"
  ComponentKind kind{};

  auto operator<=>(const Component&) const = default;
};

Component component_of(const Place& place);

/// One direction of a link; or a unit of `from`, such as a copy engine.
struct RouteHop {
  Component from;
  std::optional<Component> to = {};
  std::string unit = {};  // "engine 3"
  bool is_memory = false;

  bool operator==(const RouteHop&) const = default;
};

/// "gpu0 -> switch1", "gpu0 engine 3"
std::string to_string(const RouteHop& hop);

/// The bytes that one run of a case moves through one direction of a part.
struct RouteLoad {
  RouteHop hop;
  Bytes bytes = 0;
  std::optional<double> busy_us;  // at its healthy rate, if that is known

  bool operator==(const RouteLoad&) const = default;
};

/// How closely a healthy machine keeps to a case's bound, and to its peers.
enum class RateTrust : std::uint8_t {
  nominal,
  reached,  // its engine is known to reach the bound
  varies,   // it shares a host with others, or goes between GPUs over PCIe
};

constexpr auto keywords(RateTrust /*tag*/) {
  using enum RateTrust;
  return std::array{Keyword{nominal, "nominal"}, Keyword{reached, "reached"}, Keyword{varies, "varies"}};
}

/// What the fabric says of a case.
struct Ceiling {
  std::optional<double> us;               // the least time that its busiest part would need, if that is known
  std::optional<std::string> bottleneck;  // that part
  std::string absence;                    // of a link that it should have crossed
  std::vector<RouteHop> route;            // if all of it goes one way: each link, and its one copy engine
  std::string route_kind;                 // what tells that route from others of its class
  std::optional<double> bound_us = {};    // the least time for its work, whatever the schedule and the engines
  std::vector<RouteLoad> loads = {};      // if the case has expectations
  RateTrust trust{};                      // likewise

  bool operator==(const Ceiling&) const = default;
};

struct FleetNode {
  std::string name;
  std::string hostname;

  /// "node3 (its host name)", or the one word if they are the same.
  [[nodiscard]] std::string label() const { return name == hostname ? name : name + " (" + hostname + ")"; }

  bool operator==(const FleetNode&) const = default;
};

/// What a case measures, and whether it could.
struct CaseInfo {
  std::string id;
  std::string test;
  std::string variant;
  std::string baseline;  // id of the case that its speed-up is relative to; empty if it has no rival
  std::string from;      // for people; `traits` has the places
  std::string to;
  std::optional<std::uint64_t> ranks;
  Bytes size_bytes = 0;
  Bytes moved_bytes = 0;
  std::string executor;
  std::string engine;
  bool prelaunch = false;
  bool multi_signal = false;
  SharedFields settings;           // all but those above, and the names bound by `each`
  std::vector<std::string> swept;  // the settings that its test varies
  Traits traits;
  std::optional<ExecutorKind> executor_kind;  // unless its transfers have several
  std::optional<NetEffect> effect;            // unless it has no schedule, or an earlier release saved it
  Ceiling ceiling;
  std::optional<FleetNode> node;
  std::vector<Note> notes;
  std::string stand_in;  // how what ran differs from what the description names, so that no expectation can be met
  bool partly_validated = false;  // no check can see some transfer fail, so that no expectation can be met either
  Status status = Status::ok;
  std::string reason;

  /// Its id without a fleet's node.
  [[nodiscard]] std::string_view own_id() const {
    return std::string_view(id).substr(node ? node->name.size() + 1 : 0);
  }
  /// False if its time is simulated without a cost that may decide a race, so that it is not ranked against a rival.
  [[nodiscard]] bool is_modelled() const;
  /// The settings, and a fleet's `node` and `hostname`.
  [[nodiscard]] std::vector<Field> columns() const;
  /// One of those; empty if it has none such.
  [[nodiscard]] Value column(std::string_view name) const;

  bool operator==(const CaseInfo&) const = default;
};

}  // namespace xferlab
