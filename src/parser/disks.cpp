#include "parser/disks.hpp"

#include <fmt/format.h>

#include <filesystem>
#include <nlohmann/json.hpp>

#include "parser/documents/json.hpp"
#include "parser/documents/source.hpp"
#include "parser/key_makers.hpp"

namespace xferlab::parser {
namespace {

constexpr std::size_t kMostDisks = 1024;

/// Each is relative to the text that names it.
std::vector<std::string> read_folders(const Node& node) {
  if (!node.is_list() && folded(read_text(node, "a list of folders")) == "none") return {};
  if (node.items.size() > kMostDisks)
    throw InputError(node.where, fmt::format("'disks' is over the limit of {} folders", kMostDisks));
  std::vector<std::string> folders;
  for (const Node& item : read_list(node)) {
    if (trim(read_text(item, "a folder")).empty() || item.text.find('\0') != std::string::npos)
      throw InputError(item.where, "expected the name of a folder");
    folders.push_back(named_path(item.text, item.where).string());
  }
  return folders;
}

std::string folders_text(const std::vector<std::string>& folders) {
  return folders.empty() ? "none" : one_line(folders);
}

Node write_folders(const std::vector<std::string>& folders) {
  Node list = Node::list();
  for (const auto& folder : folders)
    list.items.push_back(Node::scalar(std::filesystem::absolute(folder).lexically_normal().string()));
  return folders.empty() ? Node::scalar("none") : list;
}

}  // namespace

Key disks_key() {
  Key key =
      make_key({"disks", KeyScope::test, "none", "the folders of disk0, disk1 and so on; this list does not sweep"},
               KeyType::folders, &Disks::folders, read_folders, folders_text, write_folders);
  // Its values are paths, of which none is read.
  key.file = [](const Settings& /*settings*/) { return nullptr; };
  return std::move(key).with(&Key::given);
}

void require_named_disks(const Schedule& schedule, const Method& method, const SourceLocation& test) {
  const std::size_t named = method.options.get<Disks>().folders.size();
  for (const Buffer& buffer : schedule.buffers) {
    const Device device = buffer.place.device;
    if (!device.is_disk() || device.index < named) continue;
    throw InputError(test, fmt::format("there is no {}: {}", to_string(device.local()),
                                       named == 0 ? "give it a folder, as in disks: [/mnt/nvme]"
                                                  : "'disks' names " + counted(named, "folder") + ", from disk0"));
  }
}

}  // namespace xferlab::parser
