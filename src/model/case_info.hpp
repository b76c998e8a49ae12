#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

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

/// What statistics and verdicts need to know of a case, as values. Its columns are only for showing.
struct Traits {
  Pattern pattern{};          // or the goal
  bool own_schedule = false;  // so that `algorithm` says nothing
  Algorithm algorithm{};
  CacheState cache{};
  LinkClass link{};
  bool has_matrix = false;
  std::uint64_t blocks = 1;
  std::uint64_t laps = 1;
  std::uint64_t repeat = 1;
  std::uint64_t tokens = 0;                  // of the request whose KV cache a run moves
  std::optional<Way> way;                    // if all of it goes from one place to one place
  std::vector<std::string> placing_columns;  // those whose values are places, in which peers differ
  std::vector<Bound> bounds;
  std::optional<double> precision;
  Micros budget{};
};

/// A list whose copies share it, since a fleet has each case's on thousands of nodes.
class SharedFields {
 public:
  SharedFields() : SharedFields(std::vector<Field>{}) {}
  explicit SharedFields(std::vector<Field> fields)
      : fields_(std::make_shared<const std::vector<Field>>(std::move(fields))) {}

  [[nodiscard]] const std::vector<Field>& all() const { return *fields_; }

 private:
  std::shared_ptr<const std::vector<Field>> fields_;
};

/// What the fabric says of a case.
struct Ceiling {
  std::optional<double> us;  // the least time that its busiest part would need, if that is known
  std::string bottleneck;
  std::string absence;  // of a link that it should have crossed
  std::vector<std::string>
      route;               // if all of it goes one way: each link, as in "gpu0 -> switch1", and its one copy engine
  std::string route_kind;  // what tells that route from others of its class
};

struct FleetNode {
  std::string name;
  std::string hostname;

  /// "node3 (its host name)", or the one word if they are the same.
  [[nodiscard]] std::string label() const { return name == hostname ? name : name + " (" + hostname + ")"; }
};

inline constexpr std::string_view kIdleWorkers = "workers does nothing on a copy engine";

/// What a case measures, and whether it could.
struct CaseInfo {
  std::string id;
  std::string test;
  std::string variant;
  std::string baseline;  // id of the case that its speed-up is relative to; empty if it has no rival
  std::string from;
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
  Ceiling ceiling;
  std::optional<FleetNode> node;
  std::vector<std::string> notes;
  std::string stand_in;  // how what ran differs from what the description names, so that no bound can be met
  Status status = Status::ok;
  std::string reason;

  /// Its id without a fleet's node.
  [[nodiscard]] std::string_view own_id() const {
    return std::string_view(id).substr(node ? node->name.size() + 1 : 0);
  }
  /// The settings, and a fleet's `node` and `hostname`.
  [[nodiscard]] std::vector<Field> columns() const;
  /// One of those; empty if it has none such.
  [[nodiscard]] Value column(std::string_view name) const;
};

}  // namespace xferlab
