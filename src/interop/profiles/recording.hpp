#pragma once

#include <map>

#include "base/error.hpp"
#include "model/profile.hpp"

namespace xferlab::interop::traces {

/// Takes a profiler's events in any order, and makes a Profile of them. Past a limit it throws InputError.
class Recording {
 public:
  explicit Recording(std::string name) : name_(std::move(name)) {}

  std::uint32_t stream(std::uint64_t gpu, std::uint64_t number, std::uint64_t process = 0);
  [[nodiscard]] std::uint16_t gpu_number(std::uint64_t gpu) const;

  /// Moves the start of the profile back to this time, if it is earlier.
  void cover(Micros time) { origin_ = std::min(origin_, time); }
  void add_copy(const ProfiledCopy& copy);
  void add_collective(const ProfiledCollective& collective);
  /// A kernel or a memset.
  void add_work(std::uint32_t stream, Micros start);
  /// A call into the runtime. `bytes` is 0 unless it gives the size of its copy.
  void add_call(std::string_view name, std::uint64_t call, std::uint64_t process = 0, Bytes bytes = 0);
  /// Counts events that are not replayed as they happened. `what` names them in a caveat.
  void count_oddity(const std::string& what) { ++oddities_[what]; }

  Profile finish();

  [[noreturn]] void reject(const std::string& cause) const;

 private:
  using Call = std::pair<std::uint64_t, std::uint64_t>;  // a process, and its number there

  [[nodiscard]] Call call_of(const ProfiledCopy& copy) const {
    return {profile_.streams[copy.stream].process, copy.call};
  }
  void count_event();
  void find_sizes();
  void find_issues();
  void find_boundaries();

  std::string name_;
  Profile profile_;
  Micros origin_ = Micros::max();
  std::size_t events_ = 0;
  Bytes bytes_ = 0;
  std::map<ProfiledStream, std::uint32_t> streams_;
  std::vector<std::vector<Micros>> work_;  // by stream
  std::vector<std::pair<Call, Bytes>> sizes_;
  std::vector<Call> host_waits_;
  std::vector<Call> stream_events_;
  std::vector<Call> batch_calls_;
  std::vector<Call> graph_calls_;
  std::map<std::string, std::uint64_t> oddities_;
};

inline bool mentions(std::string_view text, std::string_view part) { return text.find(part) != std::string_view::npos; }

/// Whether a kernel is NCCL's or RCCL's.
inline bool is_collective_kernel(std::string_view name) {
  return name.starts_with("nccl") || name.starts_with("rccl") || name.starts_with("void nccl") ||
         name.starts_with("void rccl");
}

inline constexpr std::string_view kNoSize = "no size was recorded";
inline constexpr const char* kUnknownDirection = "copies of unknown direction, which are left out";
inline constexpr const char* kUnknownPeer = "copies between GPUs that lack fromDevice or toDevice, which are left out";

}  // namespace xferlab::interop::traces
