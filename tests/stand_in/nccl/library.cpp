// A strict stand-in for NCCL. It refuses what the real one refuses, and also what would make that hang. It shares no
// declaration with the engine. Without NCCL_IS_NEW it lacks the functions that came after 2.8.

#include <algorithm>
#include <array>
#include <condition_variable>
#include <cstring>
#include <deque>
#include <list>
#include <map>
#include <mutex>
#include <span>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "model/element.hpp"
#include "stand_in/nccl/controls.hpp"

using xferlab::stand_in::NcclControls;
using xferlab::stand_in::NcclFault;
using xferlab::stand_in::NcclRegistration;

namespace nccl_stand_in {

constexpr int kSuccess = 0;
constexpr int kSystemError = 2;
constexpr int kInvalidArgument = 4;
constexpr int kInvalidUsage = 5;
constexpr int kRemoteError = 6;

struct Id {
  std::array<unsigned char, 128> bytes;
};

struct Parcel {
  std::string call;  // which both ends must agree on
  std::vector<std::byte> bytes;
};

struct Range {
  const std::byte* start = nullptr;
  std::size_t bytes = 0;

  [[nodiscard]] bool holds(const std::byte* pointer) const {
    return std::greater_equal()(pointer, start) && std::less()(pointer, start + bytes);
  }
};

struct World {
  int ranks = 0;
  std::map<int, int> gpus;  // by rank
  std::map<std::pair<int, int>, std::deque<Parcel>> mail;
};

struct Comm {
  World* world = nullptr;
  int rank = 0;
  int gpu = 0;
  bool shares_thread = false;
  int cta_policy = 0;
  Range window;
  Range registered;
  int registrations = 0;
  std::atomic<int> groups = 0;
  std::atomic<int> error = kSuccess;
  std::atomic<bool> aborted = false;
};

struct Piece {
  std::string call;
  int peer = 0;
  std::byte* bytes = nullptr;
  std::size_t length = 0;
  int adds = -1;  // the type in which it is added to what is there
};

/// One rank's part of a group.
struct Task {
  void* stream = nullptr;
  std::vector<Piece> sends;
  std::vector<Piece> receives;
  bool posted = false;
};

struct State {
  NcclControls* controls = nullptr;
  std::mutex mutex;
  std::condition_variable joined;
  std::map<std::array<unsigned char, 128>, World> worlds;
  std::list<Comm> comms;
  std::map<const void*, std::size_t> allocations;
};

State& state() {
  static State only;
  return only;
}

struct Group {
  int depth = 0;
  std::vector<Comm*> joining;
  std::map<Comm*, Task> tasks;
};

Group& group() {
  thread_local Group own;
  return own;
}

std::size_t width_of(int type) { return std::map<int, std::size_t>{{1, 1}, {6, 2}, {7, 4}, {9, 2}}.at(type); }

void add_to(const Piece& piece, std::span<const std::byte> bytes) {
  using enum xferlab::ElementType;
  const auto type = std::map<int, xferlab::ElementType>{{6, f16}, {7, f32}, {9, bf16}}.at(piece.adds);
  const std::size_t width = width_of(piece.adds);
  for (std::size_t at = 0; at < piece.length; at += width) {
    std::array<std::uint32_t, 2> terms{};
    std::memcpy(terms.data(), piece.bytes + at, width);
    std::memcpy(&terms[1], &bytes[at], width);
    const std::uint32_t sum =
        xferlab::narrowed(type, xferlab::widened(type, terms[0]) + xferlab::widened(type, terms[1]));
    std::memcpy(piece.bytes + at, &sum, width);
  }
}

bool advance(Comm& comm, Task& task, NcclFault fault) {
  const std::scoped_lock lock(state().mutex);
  if (comm.aborted) return true;
  if (fault == NcclFault::breaks_while_running) comm.error = kRemoteError;
  if (fault == NcclFault::hangs || comm.error != kSuccess) return false;
  auto& mail = comm.world->mail;
  if (!std::exchange(task.posted, true)) {
    for (const Piece& piece : task.sends)
      mail[{comm.rank, piece.peer}].push_back({piece.call, {piece.bytes, piece.bytes + piece.length}});
  }
  for (; !task.receives.empty(); task.receives.erase(task.receives.begin())) {
    const Piece& piece = task.receives.front();
    auto& box = mail[{piece.peer, comm.rank}];
    if (box.empty()) return false;
    const Parcel parcel = std::move(box.front());
    box.pop_front();
    if (parcel.call != piece.call || parcel.bytes.size() != piece.length) {
      comm.error = kInvalidUsage;
      return false;
    }
    if (fault == NcclFault::skips_own_chunk && piece.peer == comm.rank) continue;
    if (fault == NcclFault::skips_last_rank && piece.peer + 1 == comm.world->ranks) continue;
    piece.adds < 0 ? static_cast<void>(std::ranges::copy(parcel.bytes, piece.bytes)) : add_to(piece, parcel.bytes);
  }
  return true;
}

int join(const std::vector<Comm*>& comms) {
  std::unique_lock lock(state().mutex);
  for (Comm* comm : comms) {
    comm->shares_thread = comms.size() > 1;
    const World& world = *comm->world;
    const auto is_whole = [&world] { return std::cmp_equal(world.gpus.size(), world.ranks); };
    if (!state().joined.wait_for(lock, std::chrono::seconds(20), is_whole)) return kSystemError;
    const auto shares_gpu = [comm](const auto& other) {
      return other.first != comm->rank && other.second == comm->gpu;
    };
    if (std::ranges::any_of(world.gpus, shares_gpu)) return kInvalidUsage;
    ++state().controls->connected;
  }
  return kSuccess;
}

int end_group() {
  if (--group().depth > 0) return kSuccess;
  NcclControls& controls = *state().controls;
  const Group own = std::exchange(group(), {});
  for (const auto& entry : own.tasks) {
    Comm* comm = entry.first;
    // The real one allocates in its first call, which would wait for the stream.
    if (comm->groups == 0 && !controls.is_idle(entry.second.stream)) return kInvalidUsage;
    const NcclFault fault = comm->groups++ < controls.healthy_groups ? NcclFault::none : controls.fault.load();
    if (fault == NcclFault::refuses_calls) return kSystemError;
    controls.enqueue(entry.second.stream,
                     [comm, task = entry.second, fault]() mutable { return advance(*comm, task, fault); });
  }
  return join(own.joining);
}

/// Adds one call's pieces to its rank's task.
class Call {
 public:
  Call(const std::string& name, const void* from, void* to, std::size_t count, int type, int root, Comm* comm,
       void* stream)
      : name_(name + std::to_string(type) + '/' + std::to_string(root)),
        from_(static_cast<std::byte*>(const_cast<void*>(from))),
        to_(static_cast<std::byte*>(to)),
        length_(count * width_of(type)),
        type_(type),
        comm_(comm),
        task_(&group().tasks[comm]) {
    NcclControls& controls = *state().controls;
    valid_ = !comm->aborted && root >= 0 && root < comm->world->ranks && controls.gpu_of_stream(stream) == comm->gpu &&
             controls.owner_of(from) == comm->gpu && controls.owner_of(to) == comm->gpu;
    task_->stream = stream;
    ++(group().depth == 0 ? controls.lone_calls : controls.grouped_calls);
    if (comm->registered.holds(from_) && comm->registered.holds(to_)) ++controls.registered_calls;
    if (name == "p2p" || !comm->window.holds(from_) || !comm->window.holds(to_)) return;
    // It reaches a peer's buffers at the offsets of its own, so all ranks must agree on them.
    for (const std::size_t place : {comm->window.bytes, static_cast<std::size_t>(from_ - comm->window.start),
                                    static_cast<std::size_t>(to_ - comm->window.start)})
      name_ += '/' + std::to_string(place);
    ++controls.window_calls;
    if (comm->cta_policy == 2) ++controls.copy_engine_calls;
  }

  Call& send(int peer, int chunk) {
    task_->sends.push_back({name_, peer, from_ + static_cast<std::size_t>(chunk) * length_, length_});
    return *this;
  }
  Call& receive(int peer, int chunk, bool adds = false) {
    task_->receives.push_back(
        {name_, peer, to_ + static_cast<std::size_t>(chunk) * length_, length_, adds ? type_ : -1});
    return *this;
  }
  Call& send_to_all(bool chunked, bool does = true) {
    for (int peer = 0; does && peer < comm_->world->ranks; ++peer) send(peer, chunked ? peer : 0);
    return *this;
  }
  /// Without chunks it adds them up.
  Call& receive_from_all(bool chunked, bool does = true) {
    for (int peer = 0; does && peer < comm_->world->ranks; ++peer)
      receive(peer, chunked ? peer : 0, !chunked && peer > 0);
    return *this;
  }

  /// Outside a group the real one may wait for ranks that this thread has yet to call for.
  [[nodiscard]] int result(int op = 0) const {
    const int result = valid_ && op == 0 ? kSuccess : kInvalidArgument;
    if (group().depth > 0) return result;
    if (comm_->shares_thread || state().controls->current_gpu() != comm_->gpu) return kInvalidUsage;
    ++group().depth;
    return result == kSuccess ? end_group() : result;
  }

 private:
  std::string name_;
  std::byte* from_;
  std::byte* to_;
  std::size_t length_;
  int type_;
  Comm* comm_;
  Task* task_;
  bool valid_ = false;
};

extern "C" {

void attach_controls(NcclControls* controls) {
  const std::scoped_lock lock(state().mutex);
  state().controls = controls;
  state().worlds.clear();
  state().comms.clear();
}

const char* ncclGetErrorString(int result) { return result == kRemoteError ? "remote process exited" : "refused"; }

int ncclGetUniqueId(Id* id) {
  const std::scoped_lock lock(state().mutex);
  *id = {};  // so that one which is passed as a string is lost
  id->bytes.back() = static_cast<unsigned char>(state().worlds.size() + 1);
  state().worlds[id->bytes];
  return kSuccess;
}

int ncclGroupStart() {
  ++group().depth;
  return kSuccess;
}

int ncclGroupEnd() { return group().depth == 0 ? kInvalidUsage : end_group(); }

int ncclCommInitRank(Comm** out, int ranks, Id id, int rank) {
  if (state().controls->fault == NcclFault::refuses_to_connect) return kSystemError;
  if (state().controls->fault == NcclFault::connects_slowly) {
    ++state().controls->connecting;
    while (state().controls->fault == NcclFault::connects_slowly) std::this_thread::yield();
    --state().controls->connecting;
    return kSystemError;
  }
  {
    const std::scoped_lock lock(state().mutex);
    const auto world = state().worlds.find(id.bytes);
    if (world == state().worlds.end() || rank >= ranks || world->second.gpus.contains(rank)) return kInvalidArgument;
    Comm& comm = state().comms.emplace_back();
    comm.world = &world->second;
    comm.world->ranks = ranks;
    comm.world->gpus[comm.rank = rank] = comm.gpu = state().controls->current_gpu();
    group().joining.push_back(*out = &comm);
    state().joined.notify_all();
  }
  ncclGroupStart();
  return end_group();
}

int ncclCommAbort(Comm* comm) {
  ++state().controls->aborted;
  return comm->aborted.exchange(true) ? kInvalidArgument : kSuccess;
}

int ncclCommGetAsyncError(Comm* comm, int* error) {
  *error = comm->error;
  return comm->aborted ? kInvalidArgument : kSuccess;
}

int ncclSend(const void* from, std::size_t count, int type, int peer, Comm* comm, void* stream) {
  return Call("p2p", from, const_cast<void*>(from), count, type, 0, comm, stream).send(peer, 0).result();
}

int ncclRecv(void* to, std::size_t count, int type, int peer, Comm* comm, void* stream) {
  return Call("p2p", to, to, count, type, 0, comm, stream).receive(peer, 0).result();
}

int ncclAllGather(const void* from, void* to, std::size_t count, int type, Comm* comm, void* stream) {
  return Call("all-gather", from, to, count, type, 0, comm, stream).send_to_all(false).receive_from_all(true).result();
}

int ncclBroadcast(const void* from, void* to, std::size_t count, int type, int root, Comm* comm, void* stream) {
  Call call("broadcast", from, to, count, type, root, comm, stream);
  return call.send_to_all(false, comm->rank == root).receive(root, 0).result();
}

int ncclReduce(const void* from, void* to, std::size_t count, int type, int op, int root, Comm* comm, void* stream) {
  Call call("reduce", from, to, count, type, root, comm, stream);
  return call.send(root, 0).receive_from_all(false, comm->rank == root).result(op);
}

int ncclReduceScatter(const void* from, void* to, std::size_t count, int type, int op, Comm* comm, void* stream) {
  Call call("reduce-scatter", from, to, count, type, 0, comm, stream);
  return call.send_to_all(true).receive_from_all(false).result(op);
}

int ncclAllReduce(const void* from, void* to, std::size_t count, int type, int op, Comm* comm, void* stream) {
  return Call("all-reduce", from, to, count, type, 0, comm, stream)
      .send_to_all(false)
      .receive_from_all(false)
      .result(op);
}

#ifdef NCCL_IS_NEW
constexpr int kVersion = 22809;

int ncclCommInitRankConfig(Comm** out, int ranks, Id id, int rank, const std::byte* config) {
  const auto word_at = [config](std::size_t offset) {
    std::uint32_t word = 0;
    std::memcpy(&word, config + offset, sizeof word);
    return word;
  };
  constexpr std::uint32_t kUndefined = 1U << 31U;
  if (word_at(0) < 64 || word_at(8) != 0xcafebeef || word_at(12) < 22700) return kInvalidArgument;
  for (const std::size_t offset : {16U, 20U, 24U, 28U, 40U, 44U, 56U}) {
    if (word_at(offset) != kUndefined) return kInvalidArgument;
  }
  const int result = ncclCommInitRank(out, ranks, id, rank);
  if (result == kSuccess) (*out)->cta_policy = static_cast<int>(word_at(60));
  return result;
}

int ncclMemAlloc(void** out, std::size_t bytes) {
  *out = state().controls->allocate(bytes);
  const std::scoped_lock lock(state().mutex);
  state().allocations[*out] = bytes;
  return kSuccess;
}

int ncclMemFree(void* memory) {
  {
    const std::scoped_lock lock(state().mutex);
    state().allocations.erase(memory);
  }
  state().controls->free(memory);
  return kSuccess;
}

int ncclCommRegister(Comm* comm, const std::byte* start, std::size_t bytes, void** handle) {
  *handle = nullptr;
  if (state().controls->registration == NcclRegistration::declines_all) return kSuccess;
  if (state().controls->owner_of(start) != comm->gpu) return kInvalidArgument;
  comm->registered = {start, bytes};
  ++comm->registrations;
  ++state().controls->registered;
  *handle = &comm->registered;
  return kSuccess;
}

int ncclCommDeregister(Comm* comm, void* handle) {
  if (comm->aborted || handle != &comm->registered || comm->registrations == 0) return kInvalidUsage;
  if (--comm->registrations == 0) comm->registered = {};
  --state().controls->registered;
  return kSuccess;
}

int ncclCommWindowRegister(Comm* comm, const std::byte* start, std::size_t bytes, void** window, int flags) {
  using enum NcclRegistration;
  const NcclRegistration answer = state().controls->registration;
  *window = nullptr;
  if (answer == gives_no_window || answer == declines_all) return kSuccess;
  if (answer == gives_plain_window) return ncclCommRegister(comm, start, bytes, window);
  if (answer == fails_last_window && comm->rank + 1 == comm->world->ranks) return kSystemError;
  const std::scoped_lock lock(state().mutex);
  const auto allocation = state().allocations.find(start);
  if (flags != 1 || allocation == state().allocations.end() || allocation->second < bytes) return kInvalidArgument;
  if (comm->shares_thread && group().depth == 0) return kInvalidUsage;
  comm->window = {start, bytes};
  ++state().controls->registered;
  *window = &comm->window;
  return kSuccess;
}

int ncclCommWindowDeregister(Comm* comm, void* window) {
  if (window != &comm->window) return ncclCommDeregister(comm, window);
  if (comm->aborted) return kInvalidUsage;
  comm->window = {};
  --state().controls->registered;
  return kSuccess;
}

int ncclAlltoAll(const void* from, void* to, std::size_t count, int type, Comm* comm, void* stream) {
  return Call("all-to-all", from, to, count, type, 0, comm, stream).send_to_all(true).receive_from_all(true).result();
}

int ncclGather(const void* from, void* to, std::size_t count, int type, int root, Comm* comm, void* stream) {
  Call call("gather", from, to, count, type, root, comm, stream);
  return call.send(root, 0).receive_from_all(true, comm->rank == root).result();
}

int ncclScatter(const void* from, void* to, std::size_t count, int type, int root, Comm* comm, void* stream) {
  Call call("scatter", from, to, count, type, root, comm, stream);
  return call.send_to_all(true, comm->rank == root).receive(root, 0).result();
}
#else
constexpr int kVersion = 2804;
#endif

int ncclGetVersion(int* version) {
  *version = kVersion;
  return kSuccess;
}

}  // extern "C"

}  // namespace nccl_stand_in
