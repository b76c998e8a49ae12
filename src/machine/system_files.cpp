#include "machine/system_files.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <fstream>
#include <iterator>
#include <set>
#include <sstream>

#include "base/text.hpp"
#include "machine/cgroups.hpp"
#include "parser/documents/output_guard.hpp"

namespace xferlab::machine {

namespace fs = std::filesystem;

std::optional<std::string> read_fact(const fs::path& path) {
  parser::require_not_output(path);  // a saved KFD folder is read in this way
  const std::ifstream file(path);
  std::ostringstream text;
  if (!file || !(text << file.rdbuf())) return std::nullopt;
  return std::string(trim(text.view()));
}

std::optional<std::uint64_t> read_number_fact(const fs::path& path) {
  return to_unsigned(read_fact(path).value_or(""));
}

std::vector<std::uint16_t> read_words(const fs::path& path, Bytes most) {
  std::vector<std::uint16_t> words(most / 2);
  std::ifstream file(path, std::ios::binary);
  file.read(reinterpret_cast<char*>(words.data()), static_cast<std::streamsize>(words.size() * 2));
  words.resize(static_cast<std::size_t>(file.gcount()) / 2);
  return words;
}

std::map<std::string, std::uint64_t> read_properties(const fs::path& path) {
  std::map<std::string, std::uint64_t> properties;
  const std::string text = read_fact(path).value_or("");
  for (const auto line : split(text, '\n')) {
    auto words = split(trim(line), ' ');
    std::erase_if(words, [](std::string_view word) { return word.empty() || word == "kB"; });
    if (words.size() < 2) continue;
    if (const auto value = to_unsigned(words.back())) properties[std::string(words[words.size() - 2])] = *value;
  }
  return properties;
}

std::optional<Bytes> available_host_bytes(const fs::path& root, unsigned os_index, bool only_node) {
  std::optional<Bytes> available;
  const auto at_most = [&available](Bytes bytes) { available = std::min(bytes, available.value_or(bytes)); };
  if (auto system = read_properties(root / "proc/meminfo"); system.contains("MemAvailable:")) {
    at_most(system["MemAvailable:"] * kKiB);
  }
  auto node = read_properties(root / fmt::format("sys/devices/system/node/node{}/meminfo", os_index));
  if (!only_node && node.contains("MemFree:"))
    at_most((node["MemFree:"] + node["Active(file):"] + node["Inactive(file):"]) * kKiB);
  if (const auto allowed = cgroup_free_bytes(root)) at_most(*allowed);
  return available;
}

std::string why_no_host(const fs::path& root, unsigned os_index) {
  const fs::path node = root / fmt::format("sys/devices/system/node/node{}", os_index);
  if (auto memory = read_properties(node / "meminfo"); memory.contains("MemTotal:") && memory["MemTotal:"] == 0)
    return "it has no memory";
  const bool may_be_gpu = read_fact(node / "cpulist") == "" && gpu_is_installed(root, Vendor::nvidia);
  return may_be_gpu ? "it has no processors, and so is taken for a GPU's memory" : "";
}

std::optional<double> huge_page_share(std::uint64_t address) {
  std::ifstream file("/proc/self/smaps");
  bool inside = false;
  double resident = 0;
  for (std::string line; std::getline(file, line);) {
    const std::string_view first = split(line, ' ').front();
    if (!first.ends_with(':')) {
      const auto range = split(first, '-');
      inside = to_unsigned(range.front(), 16) <= address && address < to_unsigned(range.back(), 16);
    } else if (inside) {
      const double value = to_double(split(trim(std::string_view(line).substr(first.size())), ' ').front()).value_or(0);
      if (first == "Rss:") resident = value;
      if (first == "AnonHugePages:" && resident > 0) return value / resident;
    }
  }
  return std::nullopt;
}

namespace {

/// As "0x10de:0x2330".
std::set<std::string> pci_ids_of_gpus(const fs::path& root, Vendor vendor) {
  const std::string id = vendor == Vendor::amd ? "0x1002" : "0x10de";
  std::set<std::string> found;
  std::error_code ignored;
  for (const fs::path& device : fs::directory_iterator(root / "sys/bus/pci/devices", ignored)) {
    const std::string kind = read_fact(device / "class").value_or("");
    const bool display_or_accelerator = kind.starts_with("0x03") || kind.starts_with("0x12");
    if (display_or_accelerator && read_fact(device / "vendor") == id)
      found.insert(id + ":" + read_fact(device / "device").value_or(""));
  }
  return found;
}

}  // namespace

bool gpu_is_installed(const fs::path& root, Vendor vendor) {
  std::error_code ignored;
  return fs::exists(root / (vendor == Vendor::amd ? "dev/kfd" : "dev/nvidiactl"), ignored) ||
         !pci_ids_of_gpus(root, vendor).empty();
}

std::string gpu_kinds(const fs::path& root) {
  std::set<std::string> ids = pci_ids_of_gpus(root, Vendor::amd);
  ids.merge(pci_ids_of_gpus(root, Vendor::nvidia));
  return fmt::format("{}", fmt::join(ids, " "));
}

std::string processor_model(const fs::path& root) {
  std::ifstream file(root / "proc/cpuinfo");
  std::string implementer;
  for (std::string line; std::getline(file, line);) {
    std::string value(trim(std::string_view(line).substr(line.find(':') + 1)));
    if (line.starts_with("model name")) return value;
    // AArch64 gives only numbers.
    if (line.starts_with("CPU implementer")) implementer = value;
    if (line.starts_with("CPU part")) return fmt::format("implementer {}, part {}", implementer, value);
  }
  return "unknown";
}

bool is_guest(const fs::path& root) {
  if (const auto flags = words_after(root / "proc/cpuinfo", "flags"); !flags.empty())
    return std::ranges::count(flags, "hypervisor") != 0;
  const std::string vendor = read_fact(root / "sys/class/dmi/id/sys_vendor").value_or("");
  const std::string product = read_fact(root / "sys/class/dmi/id/product_name").value_or("");
  if (vendor == "Amazon EC2") return product.find(".metal") == std::string::npos;
  return vendor == "QEMU" || product.find("Virtual Machine") != std::string::npos || product.starts_with("OpenStack") ||
         product == "Google Compute Engine";
}

std::vector<std::string> words_after(const fs::path& path, std::string_view label) {
  std::ifstream file(path);
  for (std::string line; std::getline(file, line);) {
    if (!line.starts_with(label)) continue;
    std::istringstream words(line.substr(label.size()));
    return {std::istream_iterator<std::string>(words), {}};
  }
  return {};
}

}  // namespace xferlab::machine
