// The bad nodes, for a scheduler: a line of HOST<TAB>reason for each.

#include <fmt/format.h>

#include "analysis/fleet.hpp"
#include "analysis/outcome.hpp"
#include "reporter/formats.hpp"
#include "reporter/groups.hpp"

namespace xferlab::reporter {
namespace {

/// A scheduler would take "a,b" or "n[1-9]" for several hosts, and "-x" for an option.
std::string drained_host(std::string_view name) {
  constexpr std::string_view kPlain = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789._/-";
  const bool means_all = lower_case(name) == "all";  // to scontrol
  std::string text;
  for (const char c : name.empty() ? "unnamed" : name) {
    const bool plain = kPlain.find(c) != std::string_view::npos && (!text.empty() || (c != '-' && !means_all));
    text += plain ? std::string(1, c) : fmt::format("\\x{:02x}", static_cast<unsigned char>(c));
  }
  return text;
}

std::string drain_line(std::string_view host, std::span<const std::string> reasons, bool simulated) {
  constexpr std::size_t kMostReasons = 3;
  std::string reason = printable(first_few(reasons, kMostReasons, "; "));
  // Some readers end a line at these too.
  for (const auto& [separator, spelled] :
       {std::pair<std::string_view, std::string_view>("\u2028", R"(\xe2\x80\xa8)"), {"\u2029", R"(\xe2\x80\xa9)"}}) {
    for (auto at = reason.find(separator); at != std::string::npos; at = reason.find(separator, at))
      reason.replace(at, separator.size(), spelled);
  }
  return fmt::format("{}\t{}{}\n", drained_host(host), simulated ? "SIMULATED: " : "", reason);
}

}  // namespace

std::string results_drain_list(const Results& results) {
  const bool simulated = results.machine.simulated;
  if (results.fleet.empty()) {
    const analysis::Outcome outcome = analysis::outcome_of(results);
    if (outcome.code == analysis::ExitCode::fine || outcome.code == analysis::ExitCode::interrupted) return {};
    if (!results.machine.nodes.empty() || analysis::is_fleet(results))
      throw RunError("the format drain needs a verdict on each node, and these results have one for all together");
    return drain_line(results.machine.hostname(), std::array{outcome.summary}, simulated);
  }
  std::vector<analysis::NodeVerdict> bad = analysis::node_verdicts(results);
  std::erase_if(bad, std::not_fn(&analysis::NodeVerdict::is_bad));
  const auto host_of = [](const analysis::NodeVerdict& one) { return one.standing->node.hostname; };
  std::string text;
  for (const auto& nodes : group_by(bad, host_of)) {  // a launcher can put several nodes on a host
    std::vector<std::string> reasons;
    for (const auto* node : nodes) reasons.insert(reasons.end(), node->reasons.begin(), node->reasons.end());
    text += drain_line(host_of(*nodes.front()), reasons, simulated);
  }
  return text;
}

}  // namespace xferlab::reporter
