#pragma once

#include "model/description.hpp"
#include "model/profile.hpp"
#include "model/topology.hpp"

namespace xferlab::interop::traces {

/// A change to how a program makes its copies, from the least work to the most. All but the first and the last pin host
/// memory.
enum class Remedy : std::uint8_t { as_it_is, pinned, batched, graph, by_kernel, staged };
constexpr auto keywords(Remedy /*tag*/) {
  using enum Remedy;
  return std::array{Keyword{as_it_is, "as_is"}, Keyword{pinned, "pinned"},       Keyword{batched, "batched"},
                    Keyword{graph, "graph"},    Keyword{by_kernel, "by_kernel"}, Keyword{staged, "staged"}};
}
inline constexpr std::array kRemedies{Remedy::as_it_is, Remedy::pinned,    Remedy::batched,
                                      Remedy::graph,    Remedy::by_kernel, Remedy::staged};

/// Makes a profile's copies as its program did: one call of the runtime for each, on a queue for each stream.
Test replay_test(std::string name, std::shared_ptr<const Profile> profile, const SourceLocation& where);

/// Fewer runs and a longer timeout than usual, if the copies need them. `idle` is added by keeping their pace.
Layer run_lengths(const ProfileTally& copies, Micros idle);

/// Makes a run of neighbouring copies, of one direction, with a remedy. Nothing if that would change nothing. Throws
/// Unsupported if the machine lacks it.
std::optional<Test> remedy_test(std::string name, Profile run, Remedy remedy, const Topology& topology);

}  // namespace xferlab::interop::traces
