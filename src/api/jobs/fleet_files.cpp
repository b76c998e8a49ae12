#include "api/jobs/fleet_files.hpp"

#include <algorithm>
#include <filesystem>
#include <map>

#include <atomic>
#include <future>
#include <thread>
#include "analysis/fleet.hpp"
#include "api/jobs/files.hpp"
#include "api/jobs/journal.hpp"
#include "parser/documents/output_guard.hpp"
#include "parser/results_file.hpp"

namespace xferlab::jobs {
namespace {

namespace fs = std::filesystem;

analysis::FleetMember read_member(const std::string& path, parser::ResultsReader& reader) {
  analysis::FleetMember member;
  // Rows left beside a file are of a later run, which the file must not stand in for.
  const std::string latest = Journal::left_beside(path).value_or(failed_run_beside(path).value_or(path));
  try {
    member.results = reader.read_file(latest);
  } catch (const parser::InputIsOutput&) {
    throw;
  } catch (const InputError& error) {
    member.trouble = "its file cannot be read: " + std::string(split(error.what(), '\n').front());
  }
  if (member.results.interrupted) member.trouble = latest + " is of a run that did not finish";
  return member;
}

/// Parsing is nearly all of a large fleet's time.
std::vector<analysis::FleetMember> read_members(const std::vector<std::string>& paths) {
  constexpr unsigned kMostThreads = 8;
  std::vector<analysis::FleetMember> members(paths.size());
  std::atomic<std::size_t> next = 0;
  const auto read_some = [&] {
    parser::ResultsReader reader;
    for (std::size_t i = next++; i < paths.size(); i = next++) members[i] = read_member(paths[i], reader);
  };
  std::vector<std::future<void>> readers(std::clamp(std::thread::hardware_concurrency(), 1U, kMostThreads));
  for (auto& reader : readers) reader = std::async(std::launch::async, read_some);
  for (auto& reader : readers) reader.get();
  return members;
}

/// By host name; failing that by the file's name; failing that by its path.
void name_nodes(const std::vector<std::string>& paths, std::vector<analysis::FleetMember>& members) {
  for (auto& member : members) member.node.name = member.node.hostname = member.results.machine.hostname();
  const auto stem = [](const fs::path& path) { return path.stem(); };
  const auto whole_stem = [](const fs::path& path) { return path.parent_path() / path.stem(); };
  const auto whole = [](const fs::path& path) { return path; };
  for (const auto rename : {+stem, +whole_stem, +whole}) {
    std::map<std::string, std::size_t> uses{{"", 1}};
    for (const auto& member : members) ++uses[member.node.name];
    for (std::size_t i = 0; i < members.size(); ++i) {
      if (uses[members[i].node.name] > 1) members[i].node.name = rename(paths[i]);
    }
  }
  for (auto& member : members) {
    if (member.node.hostname.empty()) member.node.hostname = member.node.name;
  }
}

}  // namespace

Results read_fleet(const std::vector<std::string>& paths, double threshold) {
  Results fleet;
  std::vector<analysis::FleetMember> members = read_members(paths);
  std::vector<std::size_t> unread;
  for (std::size_t i = 0; i < paths.size(); ++i) {
    analysis::FleetMember& member = members[i];
    Results& own = member.results;
    if (paths.size() == 1 && !own.fleet.empty()) return std::move(own);
    if (analysis::is_fleet(own) || !own.machine.nodes.empty())
      member = {{}, {}, paths[i] + " holds the results of several nodes"};
    if (own.cases.empty()) {
      unread.push_back(i);
    } else if (fleet.machine.name.empty()) {
      fleet.machine = own.machine;
      fleet.sources = own.sources;
      fleet.overrides = own.overrides;
    }
    if (own.started) fleet.started = std::min(*own.started, fleet.started.value_or(*own.started));
    own.sources = {};
  }
  for (const std::size_t node : unread) members[node].results.machine.drift = fleet.machine.drift;
  fleet.program_version = XFERLAB_VERSION;
  name_nodes(paths, members);
  analysis::rank_fleet(std::move(members), threshold, fleet);
  return fleet;
}

}  // namespace xferlab::jobs
