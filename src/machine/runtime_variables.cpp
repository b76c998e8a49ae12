#include "machine/runtime_variables.hpp"

#include <algorithm>
#include <fstream>
#include <limits>

#include "base/environment.hpp"
#include "base/text.hpp"

namespace xferlab::machine {
namespace {

struct QueueVariable {
  const char* name;
  std::size_t usual;
  std::size_t most;
  const char* device;  // which the runtime holds open once it has started

  [[nodiscard]] std::size_t count_for(std::string_view text) const {
    const std::size_t count = to_unsigned(text).value_or(0);
    return count == 0 ? usual : std::min(count, most);
  }
};

constexpr QueueVariable kHipQueues{"GPU_MAX_HW_QUEUES", 4, std::numeric_limits<std::uint32_t>::max(), "/dev/kfd"};
constexpr QueueVariable kCudaQueues{"CUDA_DEVICE_MAX_CONNECTIONS", 8, 32, "/dev/nvidia-uvm"};

bool process_holds(const std::filesystem::path& root, const char* device) {
  std::error_code ignored;
  return std::ranges::any_of(
      std::filesystem::directory_iterator(root / "proc/self/fd", ignored),
      [&](const auto& entry) { return std::filesystem::read_symlink(entry, ignored) == device; });
}

std::string value_at_process_start(const std::filesystem::path& root, const std::string& name) {
  std::ifstream file(root / "proc/self/environ");
  for (std::string entry; std::getline(file, entry, '\0');) {
    if (entry.starts_with(name + '=')) return entry.substr(name.size() + 1);
  }
  return {};
}

}  // namespace

std::size_t count_hardware_queues(const std::filesystem::path& root, Vendor vendor) {
  const QueueVariable& variable = vendor == Vendor::amd ? kHipQueues : kCudaQueues;
  const std::size_t now = variable.count_for(environment_variable(variable.name).value_or(""));
  if (!process_holds(root, variable.device)) return now;
  return std::min(now, variable.count_for(value_at_process_start(root, variable.name)));
}

std::size_t hardware_queues(Vendor vendor) {
  static const std::size_t kAmd = count_hardware_queues("/", Vendor::amd);
  static const std::size_t kNvidia = count_hardware_queues("/", Vendor::nvidia);
  return vendor == Vendor::amd ? kAmd : kNvidia;
}

}  // namespace xferlab::machine
