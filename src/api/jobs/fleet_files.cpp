#include "api/jobs/fleet_files.hpp"

#include <algorithm>
#include <atomic>
#include <boost/container_hash/hash.hpp>
#include <filesystem>
#include <future>
#include <map>
#include <set>
#include <thread>

#include "analysis/fleet.hpp"
#include "api/jobs/files.hpp"
#include "api/jobs/journal.hpp"
#include "api/jobs/saved_request.hpp"
#include "api/jobs/unread_files.hpp"
#include "api/jobs/usual_date.hpp"

namespace xferlab::jobs {
namespace {

namespace fs = std::filesystem;

struct NodeFile {
  enum class State : std::uint8_t { header_read, read, damaged, foreign };

  std::string path;
  std::string latest;  // rows left beside a file are of a later run, which the file must not stand in for
  State state = State::header_read;
  Results results;
  SavedRequest request;
  std::string damage;
  Moment written;
  std::string host;
  bool leads = true;  // it is the one by which its host is ranked

  void read_header(parser::ResultsReader& reader) {
    latest = Journal::left_beside(path).value_or(failed_run_beside(path).value_or(path));
    std::error_code error;
    if (const auto time = fs::last_write_time(latest, error); !error)
      written = std::chrono::floor<Moment::duration>(std::chrono::file_clock::to_sys(time));
    results = read_results_header(latest, reader).value_or(Results{});
    if (!results.started) read_cases(reader);
    request = SavedRequest(latest, results);
    if (state != State::read) results.sources = {};
  }

  void read_cases(parser::ResultsReader& reader) {
    if (state != State::header_read) return;
    try {
      results = reader.read_file(latest);
      state = State::read;
    } catch (const InputError& error) {
      damage = damage_in(latest, error).value_or("");
      state = damage.empty() ? State::foreign : State::damaged;
    }
  }

  [[nodiscard]] bool holds_several() const { return analysis::is_fleet(results) || !results.machine.nodes.empty(); }

  /// Empty if it has none, or the one that any machine may have.
  [[nodiscard]] std::string recorded_host() const {
    const std::string name = results.machine.hostname();
    return lower_case(name.substr(0, name.find('.'))) == "localhost" ? "" : name;
  }

  /// A file that is too damaged to say has only the time at which it was written.
  [[nodiscard]] std::optional<Moment> started() const {
    return state == State::damaged ? results.started.value_or(written) : results.started;
  }

  /// The run was no later than this.
  [[nodiscard]] Moment dated() const { return results.started.value_or(written); }

  /// Results that record no time are of a release that is older than any which does. A copy does not replace its
  /// original.
  [[nodiscard]] bool replaces(const NodeFile& other) const {
    if (started() != other.started()) return started() > other.started();
    return started() ? written < other.written : written >= other.written;
  }

  /// The same for a file and its copies. Nothing if another run could have given the same figures.
  [[nodiscard]] std::optional<std::size_t> fingerprint() const {
    if (state != State::read || (!results.started && results.machine.drift == 0)) return std::nullopt;
    std::size_t hash = 0;
    boost::hash_combine(hash, results.started.value_or(Moment()).time_since_epoch().count());
    for (const auto& one : results.cases) {
      for (const auto& round : one.rounds) boost::hash_combine(hash, round.samples_us);
    }
    return hash;
  }
};

/// Parsing is nearly all of a large fleet's time.
template <class Step>
void read_in_threads(std::vector<NodeFile>& files, const Step& step) {
  constexpr unsigned kMostThreads = 8;
  std::atomic<std::size_t> next = 0;
  const auto read_some = [&] {
    parser::ResultsReader reader;
    for (std::size_t i = next++; i < files.size(); i = next++) step(files[i], reader);
  };
  std::vector<std::future<void>> readers(std::clamp(std::thread::hardware_concurrency(), 1U, kMostThreads));
  for (auto& reader : readers) reader = std::async(std::launch::async, read_some);
  for (auto& reader : readers) reader.get();
}

/// The known host with the longest name among the words of a file's name, as in "check-gpu07-monday.json", or else
/// the one that its folder is named for. Empty if there is none.
std::string host_in_path(const fs::path& path, const analysis::HostNames& names) {
  constexpr const char* kBreaks = "-_. ";
  const std::string stem = path.stem().string() + ' ';
  std::string host;
  for (std::size_t start = 0; start < stem.size(); start = stem.find_first_of(kBreaks, start) + 1) {
    for (auto end = stem.find_first_of(kBreaks, start + 1); end != std::string::npos;
         end = stem.find_first_of(kBreaks, end + 1)) {
      const std::string found = names.find(std::string_view(stem).substr(start, end - start)).value_or("");
      if (found.size() > host.size()) host = found;
    }
  }
  return host.empty() ? names.find(path.parent_path().filename().string()).value_or("") : host;
}

class FleetReader {
 public:
  FleetReader(const std::vector<std::string>& paths, const std::optional<analysis::Roster>& roster)
      : roster_(roster.value_or(analysis::Roster{})), has_roster_(roster.has_value()), files_(paths.size()) {
    for (std::size_t i = 0; i < paths.size(); ++i) files_[i].path = paths[i];
  }

  Results read(double threshold) {
    // Headers first, so that a folder with many nights of each host costs little more than one night.
    read_in_threads(files_, [alone = files_.size() == 1](NodeFile& file, parser::ResultsReader& reader) {
      file.read_header(reader);
      if (alone || (file.recorded_host().empty() && !file.holds_several())) file.read_cases(reader);
    });
    if (NodeFile& first = files_.front(); files_.size() == 1 && first.damage.empty() && !first.results.fleet.empty()) {
      analysis::hold_to_roster(roster_, first.results);
      return std::move(first.results);
    }
    pass_over("not results", [](const NodeFile& file) { return file.state == NodeFile::State::foreign; });
    pass_over("the results of several nodes", [](const NodeFile& file) { return file.holds_several(); });
    if (files_.empty()) throw InputError("no file holds the results of one node. " + fleet_.remarks.front().text);
    const auto is_measured = [](const NodeFile& file) {
      return !file.results.machine.name.empty() && !file.results.machine.simulated;
    };
    if (std::ranges::any_of(files_, is_measured))
      pass_over("simulated, beside measured results",
                [](const NodeFile& file) { return file.results.machine.simulated; });
    const analysis::HostNames names = find_hosts();
    drop_copies();
    name_by_paths(names);
    if (has_roster_ && !roster_.max_age) find_usual_date(names);
    keep_newest();
    if (!roster_.hosts.empty()) sort_out_unlisted(names);
    choose_leads();
    read_in_threads(files_, [this](NodeFile& file, parser::ResultsReader& reader) {
      if (staleness(file).empty()) file.read_cases(reader);
    });
    judge_other_requests(threshold);
    fleet_.program_version = XFERLAB_VERSION;
    analysis::rank_fleet(take_members(names), threshold, fleet_);
    fleet_.findings.insert(fleet_.findings.end(), strays_.begin(), strays_.end());
    return std::move(fleet_);
  }

 private:
  template <class Test>
  void pass_over(std::string_view why, const Test& test) {
    std::vector<std::string> paths;
    for (const auto& file : files_) {
      if (test(file)) paths.push_back(file.path);
    }
    if (paths.empty()) return;
    fleet_.remarks.push_back(passed_over(why, paths));
    std::erase_if(files_, test);
  }

  /// Another request than the fleet's may be run seldom, so only --max-age ends what its last run found.
  [[nodiscard]] std::string staleness(const NodeFile& file) const {
    return usual_date_ && file.leads ? usual_date_->staleness(file.dated(), roster_.now)
                                     : roster_.staleness(file.started());
  }

  [[nodiscard]] std::size_t count_hosts() const {
    std::set<std::string_view> hosts;
    for (const auto& file : files_) hosts.insert(file.host);
    return hosts.size();
  }

  analysis::HostNames find_hosts() {
    std::vector<std::string> recorded;
    for (const auto& file : files_) {
      if (!file.recorded_host().empty()) recorded.push_back(file.recorded_host());
    }
    analysis::HostNames names(roster_, recorded);
    for (auto& file : files_) {
      file.host =
          file.recorded_host().empty() ? host_in_path(file.path, names) : names.find(file.recorded_host()).value_or("");
    }
    return names;
  }

  /// Of the files that record no host. The original is one that is named for a host, and then the oldest.
  void drop_copies() {
    const auto precedence = [](const NodeFile* file) {
      return std::tuple(file->host.empty(), file->written, file->path.size());
    };
    std::map<std::size_t, const NodeFile*> originals;
    std::set<std::string> copies;
    for (const auto& file : files_) {
      const auto fingerprint = file.recorded_host().empty() ? file.fingerprint() : std::nullopt;
      if (!fingerprint) continue;
      const auto [entry, fresh] = originals.try_emplace(*fingerprint, &file);
      if (fresh) continue;
      const NodeFile* copy = &file;
      if (precedence(copy) < precedence(entry->second)) std::swap(copy, entry->second);
      copies.insert(copy->path);
    }
    pass_over("copies of other files", [&copies](const NodeFile& file) { return copies.contains(file.path); });
  }

  /// A file of no known host is a node of its own, by as little of its path as tells it from the others.
  void name_by_paths(const analysis::HostNames& names) {
    const auto stem = [](const fs::path& path) { return path.stem(); };
    const auto whole_stem = [](const fs::path& path) { return path.parent_path() / path.stem(); };
    const auto whole = [](const fs::path& path) { return path; };
    for (const auto shorten : {+stem, +whole_stem, +whole}) {
      std::map<std::string, std::size_t> uses;
      for (const auto& file : files_) {
        if (file.host.empty()) ++uses[shorten(file.path).string()];
      }
      for (auto& file : files_) {
        const std::string name = shorten(file.path).string();
        if (file.host.empty() && (shorten == +whole || (uses[name] == 1 && !names.find(name)))) file.host = name;
      }
    }
  }

  void find_usual_date(const analysis::HostNames& names) {
    std::map<std::string_view, Moment> newest;
    for (const auto& file : files_) {
      if (!roster_.hosts.empty() && !names.is_listed(file.host)) continue;
      Moment& date = newest.try_emplace(file.host, file.dated()).first->second;
      date = std::max(date, file.dated());
    }
    if (newest.empty()) return;
    std::vector<Moment> dates;
    dates.reserve(newest.size());
    for (const auto& entry : newest) dates.push_back(entry.second);
    if (const auto remark = usual_date_.emplace(std::move(dates)).remark(roster_.now))
      fleet_.remarks.push_back(*remark);
  }

  /// A run is replaced only by one that did the same again, so that no other can hide what it found.
  void keep_newest() {
    std::map<std::string_view, std::vector<const NodeFile*>> by_host;
    for (const auto& file : files_) {
      auto& own = by_host[file.host];
      own.insert(std::ranges::find_if(own, [&file](const NodeFile* other) { return file.replaces(*other); }), &file);
    }
    std::set<std::string> replaced;
    for (const auto& entry : by_host) {
      std::vector<const NodeFile*> kept;
      for (const NodeFile* file : entry.second) {
        const auto repeats_it = [&](const NodeFile* newer) {
          return newer->request.repeats(file->request) ||
                 (newer->request.has_description_of(file->request) && !staleness(*file).empty());
        };
        if (std::ranges::any_of(kept, repeats_it)) {
          replaced.insert(file->path);
        } else {
          kept.push_back(file);
        }
      }
    }
    pass_over("older files of their hosts, or copies",
              [&replaced](const NodeFile& file) { return replaced.contains(file.path); });
  }

  /// Each host is ranked by a health check, if most have one, or else by what the most hosts have run of late.
  void choose_leads() {
    struct Use {
      std::size_t hosts = 0;
      Moment latest;
    };
    std::map<SavedRequest::Key, Use> uses;
    for (const auto& file : files_) {
      Use& use = uses[file.request.key()];
      if (staleness(file).empty() && file.damage.empty()) ++use.hosts;
      use.latest = std::max(use.latest, file.dated());
    }
    const auto precedence = [&uses, hosts = count_hosts()](const NodeFile& file) {
      const Use& use = uses.at(file.request.key());
      return std::tuple(file.results.not_judged.has_value() && 2 * use.hosts > hosts, use.hosts,
                        use.hosts == 0 ? 0 : file.request.key().tests.size(), use.latest, file.dated());
    };
    std::map<std::string_view, const NodeFile*> leads;
    for (const auto& file : files_) {
      const NodeFile*& lead = leads[file.host];
      if (lead == nullptr || precedence(file) > precedence(*lead)) lead = &file;
    }
    for (auto& file : files_) file.leads = leads.at(file.host) == &file;
    pass_over("stale, and not of what most hosts ran",
              [this](const NodeFile& file) { return !file.leads && !staleness(file).empty(); });
  }

  /// Leaves one file for each host. What a few hosts ran, as while a fault was looked for, is not ranked.
  void judge_other_requests(double threshold) {
    constexpr std::size_t kMostNamed = 20;
    std::map<SavedRequest::Key, std::vector<NodeFile*>> requests;
    std::vector<std::string> paths;
    for (auto& file : files_) {
      if (file.leads) continue;
      requests[file.request.key()].push_back(&file);
      paths.push_back(file.path);
    }
    if (paths.empty()) return;
    const std::size_t hosts = count_hosts();
    for (const auto& entry : requests) {
      const std::span<NodeFile* const> files = entry.second;
      const std::size_t together = has_roster_ && 2 * files.size() > hosts ? files.size() : 1;
      for (std::size_t i = 0; i < files.size(); i += together) judge_aside(files.subspan(i, together), threshold);
    }
    fleet_.remarks.push_back("Judged too, without their rows, as other runs of their hosts: " +
                             first_few(paths, kMostNamed));
    std::erase_if(files_, [](const NodeFile& file) { return !file.leads; });
  }

  void judge_aside(std::span<NodeFile* const> files, double threshold) {
    std::map<std::string_view, std::string_view> paths;
    std::vector<analysis::FleetMember> members;
    members.reserve(files.size());
    for (NodeFile* file : files) {
      paths[file->host] = file->latest;
      for (const Finding& one : members.emplace_back(member_of(*file)).results.findings)
        other_findings_[file->host].push_back({file->latest, one.text(), one.kind});
    }
    Results aside;
    analysis::rank_fleet(std::move(members), threshold, aside);
    for (const Standing& one : aside.fleet) {
      if (!one.problem.empty())
        other_findings_[one.node.name].push_back({std::string(paths.at(one.node.name)), one.problem});
    }
    std::ranges::copy_if(aside.findings, std::back_inserter(strays_),
                         [](const Finding& one) { return one.node.empty(); });
  }

  /// A host that need not be there is still judged, if it has results to judge.
  void sort_out_unlisted(const analysis::HostNames& names) {
    constexpr std::size_t kMostNamed = 20;
    pass_over("stale, and of hosts that are not on the list",
              [&](const NodeFile& file) { return !names.is_listed(file.host) && !staleness(file).empty(); });
    const auto is_stray = [&names](const NodeFile& file) { return !file.damage.empty() && !names.find(file.host); };
    std::vector<std::string> unlisted;
    std::set<std::string> seen;
    for (const auto& file : files_) {
      if (is_stray(file)) {
        strays_.push_back({file.path, "this file, of no known host, " + file.damage, FindingKind::unjudged});
      } else if (!names.is_listed(file.host) && seen.insert(file.host).second) {
        unlisted.push_back(file.host);
      }
    }
    std::erase_if(files_, is_stray);
    if (!unlisted.empty())
      fleet_.remarks.push_back("Not on the list of hosts, and judged all the same: " + first_few(unlisted, kMostNamed));
  }

  analysis::FleetMember member_of(NodeFile& file) const {
    const FleetNode node{file.host, file.host};
    if (!file.damage.empty()) return {node, {}, "its file " + file.damage};
    if (std::string stale = staleness(file); !stale.empty()) return {node, {}, std::move(stale)};
    if (file.holds_several()) return {node, {}, file.latest + " holds the results of several nodes"};
    const std::string trouble = file.results.interrupted ? file.latest + " is of a run that did not finish" : "";
    return {node, std::move(file.results), trouble};
  }

  std::vector<analysis::FleetMember> take_members(const analysis::HostNames& names) {
    std::vector<analysis::FleetMember> members;
    members.reserve(files_.size());
    std::set<std::string_view> present;
    for (auto& file : files_) {
      present.insert(file.host);
      if (const std::string& name = file.results.machine.name; !name.empty())
        fleet_.machine.name = fleet_.machine.name.empty() || fleet_.machine.name == name ? name : "mixed";
      fleet_.machine.simulated = fleet_.machine.simulated || file.results.machine.simulated;
      Results& own = members.emplace_back(member_of(file)).results;
      if (!own.cases.empty() && fleet_.sources.empty()) {
        fleet_.sources = own.sources;
        fleet_.overrides = own.overrides;
      }
      if (own.started) fleet_.started = std::min(*own.started, fleet_.started.value_or(*own.started));
      own.sources = {};
      std::ranges::move(other_findings_[file.host], std::back_inserter(own.findings));
    }
    for (const auto& host : names.listed()) {
      if (!present.contains(host)) members.push_back({{host, host}, {}, analysis::kMissingHost});
    }
    return members;
  }

  analysis::Roster roster_;
  bool has_roster_;
  std::optional<UsualDate> usual_date_;
  std::vector<NodeFile> files_;
  std::map<std::string, std::vector<Finding>> other_findings_;  // by host, from the files that do not lead
  std::vector<Finding> strays_;                                 // of no host
  Results fleet_;
};

}  // namespace

Results read_fleet(const std::vector<std::string>& paths, double threshold,
                   const std::optional<analysis::Roster>& roster) {
  if (paths.empty()) throw InputError("no file holds the results of one node");
  return FleetReader(paths, roster).read(threshold);
}

}  // namespace xferlab::jobs
