#include "machine/cgroups.hpp"

#include <algorithm>
#include "base/text.hpp"
#include "machine/system_files.hpp"

namespace xferlab::machine {
namespace {

namespace fs = std::filesystem;

/// In a container the mount is the group itself, and the deeper folders do not exist.
std::vector<fs::path> group_folders(const fs::path& root, std::string_view controller) {
  const fs::path mount = root / "sys/fs/cgroup";
  std::vector<fs::path> folders{mount, mount / controller};
  const std::string memberships = read_fact(root / "proc/self/cgroup").value_or("");
  for (const auto line : split(memberships, '\n')) {
    const auto fields = split(line, ':');
    if (fields.size() < 3 || (!fields[1].empty() && std::ranges::count(split(fields[1], ','), controller) == 0))
      continue;
    fs::path folder = fields[1].empty() ? mount : mount / controller;
    for (const auto& part : fs::path(line.substr(fields[0].size() + fields[1].size() + 2)).relative_path())
      folders.push_back(folder /= part);
  }
  return folders;
}

}  // namespace

std::optional<Bytes> cgroup_free_bytes(const fs::path& root) {
  std::optional<Bytes> least;
  for (const fs::path& folder : group_folders(root, "memory")) {
    for (const auto& [file, held] : {std::pair("memory.max", "anon"), {"memory.limit_in_bytes", "total_rss"}}) {
      const auto limit = read_number_fact(folder / file);
      if (limit)
        least =
            std::min(least.value_or(*limit), *limit - std::min(*limit, read_properties(folder / "memory.stat")[held]));
    }
  }
  return least;
}

std::optional<double> cgroup_processors(const fs::path& root) {
  std::optional<double> least;
  for (const fs::path& folder : group_folders(root, "cpu")) {
    const std::string text = read_fact(folder / "cpu.max")
                                 .value_or(read_fact(folder / "cpu.cfs_quota_us").value_or("") + ' ' +
                                           read_fact(folder / "cpu.cfs_period_us").value_or(""));
    const auto quota = to_unsigned(split(text, ' ').front());
    const auto period = to_unsigned(split(text, ' ').back());
    if (!quota || period.value_or(0) == 0) continue;
    const double share = static_cast<double>(*quota) / static_cast<double>(period.value_or(1));
    least = std::min(least.value_or(share), share);
  }
  return least;
}

}  // namespace xferlab::machine
