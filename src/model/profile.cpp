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

bool is_of(const ProfiledStream& stream, const StreamChoice& choice) {
  return choice.gpu.value_or(stream.gpu) == stream.gpu && choice.stream.value_or(stream.number) == stream.number;
}

std::string to_string(const StreamChoice& choice) {
  const std::string device = choice.gpu ? to_string(gpu(*choice.gpu)) : "";
  return choice.stream ? fmt::format("{}{}{}", device, choice.gpu ? "/" : "", *choice.stream) : device;
}

bool Profile::is_chosen(Micros start, std::uint32_t stream, const Work& choice) const {
  if (start < choice.window.from || start >= choice.window.to.value_or(Micros::max())) return false;
  const auto matches = [&own = streams[stream]](const StreamChoice& one) { return is_of(own, one); };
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

}  // namespace xferlab
