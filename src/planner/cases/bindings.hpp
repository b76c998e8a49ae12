#pragma once

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "model/description.hpp"
#include "model/topology.hpp"

namespace xferlab::planner {

/// The names of `each` with one value apiece. Later ones hide earlier ones.
struct Bindings {
  std::vector<std::pair<std::string, std::string>> names;
  std::size_t ranks = 0;  // of a goal, or of listed transfers that use them. It is `n`, unless a name hides that
  const Topology* topology = nullptr;
  std::optional<std::size_t> node = {};  // the only one that ranges and ranks cover, with `per_node`

  [[nodiscard]] auto begin() const { return names.begin(); }
  [[nodiscard]] auto end() const { return names.end(); }
};

/// `outer` extended by every combination of `each`; the first name varies slowest, and later ranges may use it.
std::vector<Bindings> combinations(const Each& each, const Bindings& outer, const Topology& topology);

/// The names that the description binds to places, or to sets of them.
std::vector<std::string> names_of_places(const Bindings& bindings);

/// Replaces `$name`, `${name}` and `${arithmetic}`.
Node substitute(Node node, const Bindings& bindings);
Assignment substitute(Assignment assignment, const Bindings& bindings);
/// The same for a name that the user chose, where a '$' that binds nothing is only text.
std::string substitute_name(const Node& node, const Bindings& bindings);
/// A whole number, of which a written one must be at least `least`.
std::size_t read_given_count(const Given<std::size_t>& count, const Bindings& bindings, std::size_t least);

/// At least as many as combinations() gives.
double combination_count(const Each& each, const Bindings& outer, const Topology& topology);

}  // namespace xferlab::planner
