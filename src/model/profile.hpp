#pragma once

#include <string>
#include <vector>

#include "model/settings.hpp"

namespace xferlab {

/// `host` is host memory whose pinning the profiler did not record.
enum class ProfiledMemory : std::uint8_t { device, managed, pinned, pageable, host };
constexpr auto keywords(ProfiledMemory /*tag*/) {
  using enum ProfiledMemory;
  return std::array{Keyword{device, "Device"}, Keyword{managed, "Managed"}, Keyword{pinned, "Pinned"},
                    Keyword{pageable, "Pageable"}, Keyword{host, "Host"}};
}

constexpr bool is_on_gpu(ProfiledMemory memory) {
  return memory == ProfiledMemory::device || memory == ProfiledMemory::managed;
}

struct Direction {
  ProfiledMemory from{};
  ProfiledMemory to{};
  bool between_gpus = false;

  auto operator<=>(const Direction&) const = default;
};

/// As profilers spell it: "HtoD (Pageable -> Device)".
std::string to_string(Direction direction);

struct ProfiledStream {
  std::uint16_t gpu = 0;
  std::uint64_t number = 0;
  std::uint64_t process = 0;

  auto operator<=>(const ProfiledStream&) const = default;
};

/// What came between a copy and the one before it on its stream.
enum class Boundary : std::uint8_t { none, other_work, host_wait };

/// How the program handed a copy to its runtime.
enum class Issue : std::uint8_t { alone, in_batch, in_graph };

struct ProfiledCopy {
  Micros start{};
  Micros duration{};
  Bytes bytes = 0;         // 0: not recorded
  std::uint64_t call = 0;  // the runtime call that made it; they rise within a process, and 0 is unknown
  std::uint32_t stream = 0;
  std::uint16_t from_gpu = 0;  // for an end on the host, the stream's
  std::uint16_t to_gpu = 0;
  ProfiledMemory from{};
  ProfiledMemory to{};
  Boundary boundary{};
  Issue issue{};

  [[nodiscard]] Direction direction() const { return {from, to, from_gpu != to_gpu}; }
};

struct ProfiledCollective {
  Micros start{};
  Micros duration{};
  std::uint32_t stream = 0;
  Pattern pattern{};
  ElementType dtype{};
  std::size_t ranks = 0;
  Bytes size = 0;             // as the pattern means it
  std::string_view obstacle;  // if it cannot be replayed: a literal that says why
};

/// What a profiler saw of a program's transfers. Times count from its start.
struct Profile {
  std::vector<ProfiledStream> streams;
  std::vector<ProfiledCopy> copies;  // by their start
  std::vector<ProfiledCollective> collectives;
  std::vector<std::string> caveats;  // about events that are none of those
  bool ordered = true;               // each copy waits for the one before it on its stream
  bool lacks_copies = false;         // of which it has only the direction or the call

  /// Whether an event is in the window, and on the streams, that the settings choose.
  [[nodiscard]] bool is_chosen(Micros start, std::uint32_t stream, const Work& choice) const;
  [[nodiscard]] std::vector<const ProfiledCopy*> chosen_copies(const Work& choice) const;
};

/// Sums over some events.
struct ProfileTally {
  std::uint64_t count = 0;
  Bytes bytes = 0;
  Micros time{};

  void add(Bytes size, Micros duration) {
    ++count;
    bytes += size;
    time += duration;
  }
};

bool is_of(const ProfiledStream& stream, const StreamChoice& choice);
std::string to_string(const StreamChoice& choice);

/// "1 copy", "7 copies".
std::string counted_copies(std::uint64_t count);

}  // namespace xferlab
