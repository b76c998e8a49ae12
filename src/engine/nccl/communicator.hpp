#pragma once

#include <atomic>
#include <functional>

#include "cluster/team.hpp"
#include "engine/gpu/runtime.hpp"
#include "engine/nccl/calls.hpp"

namespace xferlab::nccl {

/// How long to wait for a call that waits for other ranks, and who may call the wait off.
struct Patience {
  Micros time{};
  Team* team = nullptr;
};

/// This node's ranks of one communicator, each with a stream. Its owner must abort it: after any failure, since
/// other ranks could otherwise wait for ever, and at the end.
class Communicator : public std::enable_shared_from_this<Communicator> {
 public:
  /// By this node's rank, and then by stage.
  using Work = std::vector<std::vector<Stage>>;

  /// `own` are those of the members that are on this node.
  Communicator(Library library, GpuRuntime& runtime, std::vector<Device> members, std::span<const Device> own);

  /// Every node with a member calls it with the same id. Throws Timeout or RunError.
  void connect(const UniqueId& id, Patience patience);
  /// Runs the work once. The library connects ranks, and loads kernels, in the first call that needs them, which
  /// must be neither timed nor behind a gate.
  void rehearse(const Work& work, Patience for_calls, Micros for_streams);
  void start(const Work& work);
  /// Throws RunError if the library or a GPU has failed.
  bool idle();
  /// Ends what is running, and frees the communicator without waiting for other ranks. False if the library did not
  /// return.
  bool abort() noexcept;

  [[nodiscard]] bool usable() const { return connected_ && !failed_ && !aborted_; }
  [[nodiscard]] const std::vector<Device>& members() const { return members_; }
  Stream& stream(std::size_t own) { return *ranks_[own].stream; }

 private:
  struct Rank {
    int number = 0;
    std::unique_ptr<Stream> stream;
    void* native_stream = nullptr;
    Comm comm = nullptr;
  };

  void issue_stages(const Work& work) const;
  void set_up(std::string_view what, Patience patience, std::function<void()> call);

  Library library_;
  std::vector<Device> members_;
  std::vector<Rank> ranks_;
  bool connected_ = false;
  bool failed_ = false;
  std::atomic<bool> aborted_ = false;
  bool released_ = false;
};

}  // namespace xferlab::nccl
