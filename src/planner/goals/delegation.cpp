#include "planner/goals/delegation.hpp"

#include <fmt/format.h>

#include "parser/keys.hpp"

namespace xferlab::planner {
namespace {

void require_no_method(const Settings& settings) {
  const bool has_blocks = blocks_of(settings).count > 1;
  for (const Key& key : parser::all_keys()) {
    // Of another engine's key, the row says that it does nothing.
    const bool is_noted = key.owner && !key.needs.empty() && !has_blocks;
    if (is_noted || !library_ignores(key, settings)) continue;
    throw Unsupported(fmt::format("engine {} chooses its own schedule, and would not follow '{}: {}'",
                                  name_of(settings.engine), key.name, to_string(key.show(settings))));
  }
}

}  // namespace

Goal delegated_goal(const Case& point) {
  require_no_method(point.settings);
  Goal goal = goal_of(point).value_or(Goal{});
  const std::size_t asked = goal.needs.size();
  if (!point.settings.matrix) add_own_chunks(point.settings.root, goal);
  if (goal.needs.size() != asked)
    goal.notes.emplace_back("a rank's own chunk is copied too, which is validated, and counts in gb_per_s");
  return goal;
}

}  // namespace xferlab::planner
