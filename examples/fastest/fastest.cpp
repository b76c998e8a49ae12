// Prints the fastest way to all-gather 1 MiB. Usage: fastest [MACHINE]

#include <iostream>
#include <xferlab/xferlab.hpp>

namespace xl = xferlab::api;

int main(int argc, char** argv) try {
  const xl::Plan plan(xl::Description::load("all-gather").set("size", "1MiB"), argc > 1 ? argv[1] : "local");
  const xl::Results results = plan.run();

  std::optional<xl::Row> best;
  for (const xl::Row& row : results.rows()) {
    if (row.ok() && (!best || row.number("time_us") < best->number("time_us"))) best = row;
  }
  if (best) {
    std::cout << best->text("case_id") << ": " << best->text("time_us") << " us"
              << (best->text("simulated") == "true" ? " (simulated)" : "") << '\n';
  }
  return static_cast<int>(results.outcome());
} catch (const xl::Error& error) {
  std::cerr << error.what() << '\n';
  return static_cast<int>(error.outcome());
}
