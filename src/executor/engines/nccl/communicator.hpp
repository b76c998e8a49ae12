#pragma once

#include <atomic>
#include <functional>

#include "executor/cluster/team.hpp"
#include "executor/engines/gpu/runtime.hpp"
#include "executor/engines/nccl/calls.hpp"
#include "executor/engines/nccl/nccl_options.hpp"

namespace xferlab::executor::nccl {

/// Whether a stage's calls need a group: one thread can make several, or drive several ranks, only so. RCCL takes its
/// fastest paths only outside one.
inline bool needs_group(std::size_t own_ranks, const Stage& stage) { return own_ranks > 1 || stage.size() > 1; }

/// How long to wait for a call that waits for other ranks, and who may call the wait off.
struct WaitLimit {
  Micros time{};
  Team* team = nullptr;
  const StopFlag* stop = nullptr;

  /// Throws if the wait is called off.
  void check() const {
    if (team != nullptr) team->check();
    if (stop != nullptr && *stop) throw Interrupted();
  }
};

/// Every node with a member calls it. It gives nothing if none of them has an objection, and else what the first
/// member's node decides, given one of those.
std::string agree(const std::vector<Device>& members, const std::string& objection, WaitLimit time_limit,
                  const std::function<std::string(const std::string&)>& decide);

struct Region {
  Address start = 0;
  Bytes bytes = 0;
};

/// This node's ranks of one communicator, each with a stream. Its owner must abort it: after any failure, since
/// other ranks could otherwise wait for ever, and at the end.
class Communicator : public std::enable_shared_from_this<Communicator> {
 public:
  /// By this node's rank, and then by stage.
  using Work = std::vector<std::vector<Stage>>;

  /// `own` are those of the members that are on this node.
  Communicator(Library library, GpuRuntime& runtime, std::vector<Device> members, std::span<const Device> own,
               CtaPolicy policy);

  /// Every node with a member calls it with the same id. Throws Timeout or RunError.
  void connect(const UniqueId& id, WaitLimit time_limit);

  // These take a region for each of this node's ranks, and give the reason if the library would not have them all.
  /// Every node with a member calls it, with regions of one size. Throws Timeout.
  std::string open_windows(const std::vector<Region>& regions, WaitLimit time_limit);
  /// After open_windows(), whose windows may prove only now to be plain registrations.
  std::string register_buffers(const std::vector<Region>& regions);
  [[nodiscard]] bool has_windows() const;
  /// Undoes both. If the library fails to, the communicator is no longer usable.
  void deregister() noexcept;

  /// Runs the work once. The library connects ranks, and loads kernels, in the first call that needs them, which
  /// must be neither timed nor behind a gate.
  void rehearse(const Work& work, WaitLimit for_calls, Micros for_streams);
  void start(const Work& work);
  /// Throws RunError if the library or a GPU has failed.
  bool idle();
  /// Ends what is running, and frees the communicator without waiting for other ranks. False if the library did not
  /// return.
  bool abort() noexcept;

  [[nodiscard]] bool usable() const { return connected_ && !failed_ && !aborted_; }
  [[nodiscard]] const std::vector<Device>& members() const { return members_; }
  [[nodiscard]] CtaPolicy policy() const { return policy_; }
  Stream& stream(std::size_t own) { return *ranks_[own].stream; }

 private:
  struct Rank {
    int number = 0;
    std::unique_ptr<Stream> stream;
    void* native_stream = nullptr;
    Comm comm = nullptr;
    void* window = nullptr;
    void* registration = nullptr;
  };

  void issue_stages(const Work& work) const;
  void set_up(std::string_view what, WaitLimit time_limit, std::function<void()> call);

  Library library_;
  std::vector<Device> members_;
  CtaPolicy policy_;
  std::vector<Rank> ranks_;
  bool connected_ = false;
  bool failed_ = false;
  std::atomic<bool> aborted_ = false;
  bool released_ = false;
};

}  // namespace xferlab::executor::nccl
