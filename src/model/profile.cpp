#include "model/profile.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace xferlab {

std::string to_string(Direction direction) {
  const auto letter = [&direction](ProfiledMemory memory) {
    if (direction.between_gpus) return 'P';
    return is_on_gpu(memory) ? 'D' : 'H';
  };
  return fmt::format("{}to{} ({} -> {})", letter(direction.from), letter(direction.to), name_of(direction.from),
                     name_of(direction.to));
}

bool Profile::is_chosen(Micros start, std::uint32_t stream, const Work& choice) const {
  if (start < choice.window.from || start >= choice.window.to.value_or(Micros::max())) return false;
  const auto matches = [&own = streams[stream]](const StreamChoice& one) {
    return one.gpu.value_or(own.gpu) == own.gpu && one.stream.value_or(own.number) == own.number;
  };
  return choice.streams.empty() || std::ranges::any_of(choice.streams, matches);
}

std::vector<const ProfiledCopy*> Profile::chosen_copies(const Work& choice) const {
  std::vector<const ProfiledCopy*> chosen;
  for (const ProfiledCopy& copy : copies) {
    if (is_chosen(copy.start, copy.stream, choice)) chosen.push_back(&copy);
  }
  return chosen;
}

std::string counted_copies(std::uint64_t count) { return fmt::format("{} {}", count, count == 1 ? "copy" : "copies"); }

std::string format_rough_time(Micros time) {
  const double us = time.count();
  if (us >= 999.5e6) return fmt::format("{:.0f} s", us / 1e6);
  if (us >= 999.5e3) return fmt::format("{:.3g} s", us / 1e6);
  return us >= 999.5 ? fmt::format("{:.3g} ms", us / 1e3) : fmt::format("{:.3g} us", us);
}

}  // namespace xferlab
