#include "xferlab/bind.hpp"

#include <unistd.h>

#include <new>

#include "api/binding/given_arrays.hpp"
#include "api/binding/launcher.hpp"
#include "api/description_state.hpp"
#include "api/own_thread.hpp"
#include "executor/engines/host_clock.hpp"

namespace xferlab::binding {
namespace {

std::set<std::size_t> gpus_of(const GivenArrays& given) {
  std::set<std::size_t> gpus;
  for (const auto& [name, array] : given) {
    if (array && array->location.residence == Residence::gpu) gpus.insert(array->location.gpu);
  }
  return gpus;
}

std::set<std::size_t> gpus_to_start(const GivenArrays& given, const api::BindOptions& options) {
  std::set<std::size_t> gpus = gpus_of(given);
  gpus.insert(options.gpus.begin(), options.gpus.end());
  return gpus;
}

ArrayStarts starts_of(const GivenArrays& given) {
  ArrayStarts starts;
  for (const auto& [name, array] : given) {
    if (array) starts[name] = array->start;
  }
  return starts;
}

}  // namespace

/// A case on the caller's arrays. It is made and destroyed on a thread of its own.
class Binding {
 public:
  Binding(const jobs::JobRequest& request, const GivenArrays& given, const api::BindOptions& options)
      : bound_(request, options.case_id, gpus_to_start(given, options), starts_of(given)),
        gpus_(gpus_of(given)),
        max_blocks_(options.max_blocks),
        memory_(std::make_shared<const BoundMemory>(bound_, match_arrays(bound_, given))),
        yielding_(dynamic_cast<executor::HostClock&>(bound_.machine->clock()).share_core()) {
    if (gpus_.empty() && !options.gpus.empty()) gpus_ = {*options.gpus.begin()};
    for (const auto& [name, array] : given) {
      if (array && array->location.residence == Residence::pinned) pinned_by_ = array->location.gpu;
    }
    blocks_ = launcher_for(max_blocks_).blocks();
  }

  ~Binding() {
    try {
      closing_ = visit_gpu();
      if (last_) last_->wait();
    } catch (const RunError&) {
      return;  // a GPU that has failed is at work on nothing
    }
  }
  Binding(const Binding&) = delete;
  Binding& operator=(const Binding&) = delete;

  api::Receipt launch(const api::CopyOptions& options) {
    std::optional<copies::CallStream> stream;
    if (!gpus_.empty()) {
      stream.emplace(*gpus_.begin(), options);
    } else if (pinned_by_) {
      stream.emplace(copies::guest().current_gpu().value_or(*pinned_by_), options);
    }
    if (stream && stream->is_capturing())
      throw api::BadCall(
          "a bound plan cannot be captured in a graph, since each launch gives its signals a new number");
    // Before the lock, since asking for a stream may take one of the caller's.
    for (const std::size_t other : gpus_) {
      if (stream && other != stream->gpu()) stream->order_with(other);
    }
    std::unique_lock lock(mutex_);
    const auto cap = options.max_blocks ? options.max_blocks : max_blocks_;
    Launcher& launcher = launcher_for(cap);
    const bool blocks = launcher.blocks();
    try {
      launcher.launch(stream ? &*stream : nullptr, last_);
    } catch (const std::exception&) {
      close(cap);
      throw;
    }
    if (launcher.is_worn_out()) close(cap);
    lock.unlock();
    return stream && !blocks ? stream->finish() : api::Receipt();
  }

  [[nodiscard]] bool blocks() const { return blocks_; }
  [[nodiscard]] const BoundCase& bound() const { return bound_; }

 private:
  /// On a new thread, the runtime would otherwise start the first GPU.
  [[nodiscard]] executor::ScopedHandle visit_gpu() const {
    return bound_.runtime != nullptr ? bound_.runtime->visit(gpu(*gpus_.begin())) : nullptr;
  }

  Launcher& launcher_for(std::optional<unsigned> cap) {
    if (const auto found = launchers_.find(cap); found != launchers_.end()) return *found->second;
    if (bound_.machine->stuck()) throw RunError("the queues of an earlier launch could not be stopped");
    auto made = api::on_own_thread([&] {
      const executor::ScopedHandle visit = visit_gpu();
      return std::make_unique<Launcher>(bound_, memory_, cap);
    });
    return *launchers_.emplace(cap, std::move(made)).first->second;
  }

  void close(std::optional<unsigned> cap) {
    api::on_own_thread([&] {
      const executor::ScopedHandle visit = visit_gpu();
      // Stopping the queues gives every signal, which would let earlier launches run out of order.
      if (last_) last_->wait();
      launchers_.erase(cap);
    });
  }

  executor::ScopedHandle closing_;  // first, so that it lasts while all else is freed
  BoundCase bound_;
  std::set<std::size_t> gpus_;  // whose streams a launch is ordered on
  std::optional<std::size_t> pinned_by_;
  std::optional<unsigned> max_blocks_;
  bool blocks_ = false;
  std::shared_ptr<const BoundMemory> memory_;
  executor::ScopedHandle yielding_;  // the caller may be on the core of a thread that it waits for
  std::mutex mutex_;
  std::map<std::optional<unsigned>, std::unique_ptr<Launcher>> launchers_;  // by their max_blocks
  LaunchEnd last_;
};

}  // namespace xferlab::binding

namespace xferlab::api {

struct BoundPlan::State {
  explicit State(std::shared_ptr<binding::Binding> own) : core(std::move(own)) {}
  /// A forked child has none of the threads and queues that closing would wait for.
  ~State() {
    static auto* const kKept = new (std::nothrow) std::vector<std::shared_ptr<binding::Binding>>;
    if (process != getpid() && kKept != nullptr) kKept->push_back(std::move(core));
  }
  State(const State&) = delete;
  State& operator=(const State&) = delete;

  std::shared_ptr<binding::Binding> core;
  pid_t process = getpid();
};

BoundPlan::BoundPlan(const Description& description, const Buffers& buffers, const BindOptions& options)
    : state_(with_public_errors([&] {
        const binding::GivenArrays given = binding::locate_arrays(buffers);
        return std::make_shared<State>(made_on_own_thread(
            [&] { return std::make_unique<binding::Binding>(description.state_->request, given, options); }));
      })) {}

Receipt BoundPlan::launch(const CopyOptions& options) const {
  if (state_->process != getpid()) throw BadCall("a plan does not survive a fork; bind it again in this process");
  return with_public_errors([&] { return state_->core->launch(options); });
}

bool BoundPlan::blocks() const { return state_->core->blocks(); }

std::string BoundPlan::case_id() const { return state_->core->bound().id; }

}  // namespace xferlab::api
