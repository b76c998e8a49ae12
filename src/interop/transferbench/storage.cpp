#include "interop/transferbench/storage.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>

#include "interop/transferbench/config.hpp"
#include "parser/documents/values.hpp"

namespace xferlab::interop::transferbench {
namespace {

std::vector<Node> storage_paths() {
  const auto value = parser::variable("TB_STORAGE_PATHS");
  if (!value) return {};
  std::vector<Node> paths;
  for (const auto entry : split(value->text, ','))
    paths.push_back(Node::scalar(std::string(trim(entry)), value->where));
  while (!paths.empty() && paths.back().text.empty()) paths.pop_back();
  return paths;
}

Node folder_of_storage(Node entry) {
  namespace fs = std::filesystem;
  if (entry.text.empty()) throw InputError(entry.where, "an entry is empty, which would renumber those after it");
  std::error_code ignored;
  const fs::path path = fs::weakly_canonical(fs::absolute(entry.text), ignored);
  const bool among_devices = path.string().starts_with("/dev/") && !path.string().starts_with("/dev/shm");
  if (among_devices || fs::is_block_file(path, ignored)) {
    throw InputError(entry.where, fmt::format("{} is a device, and xferlab uses only files that it makes; name a file "
                                              "or a folder where it is mounted",
                                              entry.text));
  }
  if (path.empty()) throw InputError(entry.where, fmt::format("cannot reach {}: {}", entry.text, ignored.message()));
  entry.text = (fs::is_directory(path, ignored) ? path : path.parent_path()).string();
  return entry;
}

}  // namespace

std::size_t storage_count() { return storage_paths().size(); }

void add_disks(Test& test, Description& description) {
  const auto on_disk = [](const EndSpec& end) { return std::get<Place>(end).device.is_disk(); };
  const auto uses_disk = [&](const TransferSpec& one) {
    return std::ranges::any_of(one.from, on_disk) || std::ranges::any_of(one.to, on_disk);
  };
  if (std::ranges::none_of(test.body.transfers, uses_disk)) return;
  Node folders = Node::list();
  std::ranges::transform(storage_paths(), std::back_inserter(folders.items), folder_of_storage);
  // The command line may still name them.
  if (folders.items.empty()) return;
  test.body.settings.emplace_back("disks", folders);
  const std::string remark = "TB_STORAGE_PATHS was applied: each entry stands for a scratch file in its folder";
  if (std::ranges::count(description.remarks, remark, &RunNote::text) == 0) description.remarks.push_back(remark);
}

}  // namespace xferlab::interop::transferbench
