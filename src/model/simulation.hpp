#pragma once

#include <optional>
#include <string>
#include <vector>

#include "model/error.hpp"
#include "model/place.hpp"
#include "model/units.hpp"

namespace xferlab {

/// The whole model of a simulated machine. docs/simulation.md says where each figure comes from.
struct Costs {
  double xgmi_gb_per_s = 0;         // one direction of a link, alone
  double xgmi_duplex_gb_per_s = 0;  // each direction, with both busy
  double pcie_gb_per_s = 0;
  double pcie_duplex_gb_per_s = 0;
  double hbm_gb_per_s = 0;  // reads and writes together
  double engine_gb_per_s = 0;
  double broadcast_load = 0;  // engine time for a byte of a broadcast packet, relative to a copy's
  double packet_us = 0;       // for the host to build a packet and write it to the ring
  double doorbell_us = 0;     // for the host to publish and ring
  double fetch_us = 0;        // from a doorbell until the engine has the packets
  double poll_us = 0;         // for the engine to read a host word
  double issue_us = 0;        // for the engine to start a transfer
  double latency_us = 0;      // from a transfer's last byte leaving until it has landed
  double signal_us = 0;       // for a fence or an atomic to reach the host
  double host_line_us = 0;    // for the host to read a signal that has changed, or to write a gate
  double put_us = 0;          // for a kernel to reserve ring space, write a packet and ring the doorbell
  double put_fetch_us = 0;    // that the engine spends on each such doorbell
  double store_us = 0;        // for a kernel's own loads and stores to land
  double store_gb_per_s = 0;  // of each thread that makes them
};

inline constexpr std::array<std::pair<const char*, double Costs::*>, 19> kCostNames{{
    {"xgmi_gb_per_s", &Costs::xgmi_gb_per_s},
    {"xgmi_duplex_gb_per_s", &Costs::xgmi_duplex_gb_per_s},
    {"pcie_gb_per_s", &Costs::pcie_gb_per_s},
    {"pcie_duplex_gb_per_s", &Costs::pcie_duplex_gb_per_s},
    {"hbm_gb_per_s", &Costs::hbm_gb_per_s},
    {"engine_gb_per_s", &Costs::engine_gb_per_s},
    {"broadcast_load", &Costs::broadcast_load},
    {"packet_us", &Costs::packet_us},
    {"doorbell_us", &Costs::doorbell_us},
    {"fetch_us", &Costs::fetch_us},
    {"poll_us", &Costs::poll_us},
    {"issue_us", &Costs::issue_us},
    {"latency_us", &Costs::latency_us},
    {"signal_us", &Costs::signal_us},
    {"host_line_us", &Costs::host_line_us},
    {"put_us", &Costs::put_us},
    {"put_fetch_us", &Costs::put_fetch_us},
    {"store_us", &Costs::store_us},
    {"store_gb_per_s", &Costs::store_gb_per_s},
}};

/// Relative standard deviations, drawn for each link at each level.
struct Noise {
  double sample = 0;
  double round = 0;
  double process = 0;
};

enum class FaultKind : std::uint8_t { slow, drop, corrupt, hang };

constexpr auto keywords(FaultKind /*tag*/) {
  using enum FaultKind;
  return std::array{Keyword{slow, "slow"}, Keyword{drop, "drop"}, Keyword{corrupt, "corrupt"}, Keyword{hang, "hang"}};
}

struct Fault {
  FaultKind kind{};
  std::optional<Device> from;  // none: any
  std::optional<Device> to;
  double factor = 1;             // of a slow link's bandwidth
  std::size_t after = 0;         // good runs in each round, warm-up included
  std::size_t after_rounds = 0;  // good rounds, of those that use the link
  SourceLocation where;
};

struct Simulation {
  Costs costs;
  Noise noise;
  std::uint64_t seed = 0;
  std::vector<Fault> faults;
  Bytes real_bytes_limit = 8 * kMiB;  // of a plan's buffers
};

enum class Board : std::uint8_t { mi300x, mi355x, mi210 };

constexpr auto keywords(Board /*tag*/) {
  using enum Board;
  return std::array{Keyword{mi300x, "mi300x"}, Keyword{mi355x, "mi355x"}, Keyword{mi210, "mi210"}};
}

}  // namespace xferlab
