#pragma once

#include <atomic>
#include <memory>
#include <vector>

#include "executor/engines/engine.hpp"
#include "executor/scheduler/background.hpp"
#include "executor/scheduler/lockstep.hpp"
#include "model/trace.hpp"

namespace xferlab::executor {

struct RunTimes {
  Micros total;     // from the first submission, or from the trigger, to the last completion of the foreground
  Micros submit;    // spent submitting
  Micros released;  // the clock when the engines could start: at the end of the submission, or at the trigger
  std::vector<Micros> queues;    // like `total`, for each queue; only if asked for
  bool by_gpu = false;           // `total` is from the GPU's clock
  std::size_t slowest_node = 0;  // whose `total` it is
  Micros whole{};                // like `total`, with the background
  bool background_ended_first = false;
};

/// What someone else's stream needs to know, to start a run and to wait for it in the host's place.
struct Handover {
  std::vector<NativeStream> streams;
  std::vector<Address> gates;
  std::vector<Address> completions;  // of the queues that are on no stream
};

/// A session that serves another program has no thread awake between its runs, which are not timed.
enum class Purpose : std::uint8_t { measuring, serving };

/// A program's buffers and queues on a machine. However it ends, it opens the gates and drains the queues before it
/// frees anything; if they will not drain, it leaks the buffers and marks the machine as stuck.
class Session {
 public:
  /// Called once. In a cluster the nodes agree on whether it failed.
  using Allocator = std::function<std::shared_ptr<Workspace>()>;

  Session(Platform& platform, const Program& program, const Allocator& allocate, Micros timeout, const StopFlag& stop,
          Purpose purpose = Purpose::measuring);
  ~Session();
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;

  /// Throws Timeout, RunError or Interrupted.
  RunTimes run(bool time_each_queue = false);
  /// A run that is watched, which slows it, and so is not timed.
  Trace trace_run();
  /// A run that starts as it is submitted, and after which the engines sleep.
  void serve(Micros timeout);
  /// Nothing if the host must drive any queue.
  std::optional<Handover> handover();
  /// Only submits a run, whose number is one more than runs(). The caller opens its gates, holds it until the run
  /// before has ended, and lets the last one end before the session does.
  void enqueue();
  /// Lets the engines sleep until the next run, and allows for long work on the buffers before it.
  void rest();
  /// Allows for the same, and leaves the engines as they are.
  void expect_delay() { after_set_up_ = true; }
  /// For work that one node of a cluster may find unsupported.
  void on_every_node(const std::function<void()>& work);
  /// What moves the bytes. It may run copies again, out of order.
  std::set<MovedBy> movers(Micros typical);
  /// How long the engines take to build a run's commands, which are not submitted.
  Micros rehearse();
  /// Opens every gate and gives every signal that a queue waits for, so that a failed run can end.
  void release_waits();
  /// Gives the queues back now, so that a failure to do so is reported.
  void close();
  [[nodiscard]] std::string mechanism() const;
  [[nodiscard]] EngineReport engine_report() const;
  [[nodiscard]] std::size_t runs() const { return epoch_; }

 private:
  struct Resources {
    std::shared_ptr<Workspace> workspace;
    std::vector<std::unique_ptr<QueueSet>> engines;
  };

  Epoch begin_run();
  /// Puts the GPUs' times of the last run in place of the host's.
  void read_gpu_clocks(Micros& total, std::vector<Micros>& ends);
  /// `around` is given each submission, and the call that makes it.
  template <class Around>
  void submit(const Around& around);
  void open_gates();
  void advance();
  void end_run();
  Slowest await_other_nodes(Micros total, Micros submit);
  void start_together();

  void await_time(Micros time);
  void await_parking();
  void await_completion();
  void await_each_queue(std::vector<Micros>& ends);
  template <class Done>
  bool await(const Done& done);
  [[noreturn]] void report_timeout();
  void watch_submission();
  bool drain();

  Platform* platform_;
  Clock* clock_;
  const Program* program_;
  Micros timeout_;
  Micros set_up_timeout_;
  const StopFlag* stop_;
  Background background_;
  Resources own_;
  std::vector<QueueSet*> engine_of_;  // by QueueId
  bool gpu_timed_ = false;            // only if every engine keeps time
  std::optional<Lockstep> lockstep_;  // in a cluster
  bool after_set_up_ = true;          // other nodes may still be working on their memory
  std::vector<SignalId> gates_;
  std::vector<SignalId> completions_;
  std::vector<SignalId> awaited_;  // by any queue
  std::atomic<Epoch> epoch_ = 0;
  bool awake_ = false;
  bool in_flight_ = false;
  bool closed_ = false;
  bool close_tried_ = false;
  std::atomic<Micros> submit_deadline_ = Micros::max();
  std::atomic<bool> forced_open_ = false;
  ScopedHandle watchdog_;
};

}  // namespace xferlab::executor
