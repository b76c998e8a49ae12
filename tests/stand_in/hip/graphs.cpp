// The stand-in's graphs and events.

#include <chrono>
#include <cstring>
#include <optional>
#include <utility>

#include "stand_in/hip/runtime.hpp"

namespace {

using xferlab::stand_in::Hip;

struct StandInGraph {
  struct Node {
    std::function<bool()> work;
    std::vector<const void*> after;
  };
  int device = Hip::current();
  std::deque<Node> nodes;
};

struct StandInEvent {
  int device = Hip::current();
  std::optional<std::chrono::steady_clock::time_point> time;
  std::size_t records = 0;
  std::set<std::size_t> pending;  // of those
};

template <class Own, class Handle>
Own& behind(Handle handle) {
  return *reinterpret_cast<Own*>(handle);
}

template <class Own, class Handle>
hipError_t make(Handle* out, Own own = {}) {
  *out = reinterpret_cast<Handle>(std::make_unique<Own>(std::move(own)).release());
  return hipSuccess;
}

template <class Own, class Handle>
hipError_t destroy(Handle handle) {
  const std::unique_ptr<Own> own(&behind<Own>(handle));
  return hipSuccess;
}

/// The last nodes go first unless an edge forbids it, so that a missing edge gives wrong data.
void append_work(const StandInGraph::Node& node, std::set<const void*>& done,
                 std::vector<std::function<bool()>>& order) {
  if (!done.insert(&node).second) return;
  for (const void* earlier : node.after) append_work(*static_cast<const StandInGraph::Node*>(earlier), done, order);
  order.push_back(node.work);
}

struct StandInLaunchable {
  StandInLaunchable(const StandInGraph& graph) : device(graph.device) {
    std::set<const void*> done;
    for (std::size_t left = graph.nodes.size(); left > 0; --left) append_work(graph.nodes[left - 1], done, order);
  }
  int device;
  std::vector<std::function<bool()>> order;
};

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): they differ between HIP's versions
hipError_t hipGraphCreate(hipGraph_t* graph, unsigned /*flags*/) { return make<StandInGraph>(graph); }
hipError_t hipGraphDestroy(hipGraph_t graph) { return destroy<StandInGraph>(graph); }
hipError_t hipGraphExecDestroy(hipGraphExec_t ready) { return destroy<StandInLaunchable>(ready); }

hipError_t hipGraphAddMemcpyNode1D(hipGraphNode_t* out, hipGraph_t graph, const hipGraphNode_t* after, size_t count,
                                   void* to, const void* from, size_t bytes, hipMemcpyKind /*kind*/) {
  if (!Hip::only().may_launch(nullptr, {to, from})) return hipGetLastError();
  auto& node = behind<StandInGraph>(graph).nodes.emplace_back();
  node = {[=] { return std::memcpy(to, from, bytes) == to; }, std::vector<const void*>(after, after + count)};
  *out = reinterpret_cast<hipGraphNode_t>(&node);
  return hipSuccess;
}

hipError_t hipStreamBeginCapture(hipStream_t stream, hipStreamCaptureMode /*mode*/) {
  const std::scoped_lock lock(Hip::only().mutex);
  stream->capturing = true;
  return stream->work.empty() ? hipSuccess : hipErrorNotSupported;
}

hipError_t hipStreamEndCapture(hipStream_t stream, hipGraph_t* out) {
  const std::scoped_lock lock(Hip::only().mutex);
  StandInGraph graph;
  for (auto& work : std::exchange(stream->work, {})) graph.nodes.push_back({std::move(work), {}});
  stream->capturing = false;
  return make(out, std::move(graph));
}

hipError_t hipGraphInstantiateWithFlags(hipGraphExec_t* out, hipGraph_t graph, unsigned long long /*flags*/) {
  ++Hip::only().graphs_made;
  return make(out, StandInLaunchable(behind<StandInGraph>(graph)));
}

hipError_t hipGraphExecUpdate(hipGraphExec_t ready, hipGraph_t graph, hipGraphNode_t* /*failed*/,
                              hipGraphExecUpdateResult* /*outcome*/) {
  behind<StandInLaunchable>(ready) = behind<StandInGraph>(graph);
  return hipSuccess;
}

hipError_t hipGraphLaunch(hipGraphExec_t ready, hipStream_t stream) {
  const std::scoped_lock lock(Hip::only().mutex);
  const auto& graph = behind<StandInLaunchable>(ready);
  if (graph.device != stream->device) return hipErrorInvalidHandle;
  ++Hip::only().graphs_launched;
  stream->work.insert(stream->work.end(), graph.order.begin(), graph.order.end());
  return hipSuccess;
}

hipError_t hipEventCreate(hipEvent_t* event) { return make<StandInEvent>(event); }
hipError_t hipEventCreateWithFlags(hipEvent_t* event, unsigned /*flags*/) { return hipEventCreate(event); }
hipError_t hipEventDestroy(hipEvent_t event) { return destroy<StandInEvent>(event); }

hipError_t hipEventRecord(hipEvent_t event, hipStream_t stream) {
  const std::scoped_lock lock(Hip::only().mutex);
  auto& own = behind<StandInEvent>(event);
  if (own.device != stream->device) return hipErrorInvalidHandle;
  own.time.reset();
  stream->work.emplace_back([&own, record = *own.pending.insert(++own.records).first] {
    own.time = std::chrono::steady_clock::now();
    own.pending.erase(record);
    return true;
  });
  return hipSuccess;
}

hipError_t hipEventQuery(hipEvent_t event) {
  const std::scoped_lock lock(Hip::only().mutex);
  const auto& own = behind<StandInEvent>(event);
  return own.pending.contains(own.records) ? hipErrorNotReady : hipSuccess;
}

hipError_t hipEventSynchronize(hipEvent_t event) {
  while (hipEventQuery(event) != hipSuccess) std::this_thread::yield();
  return hipSuccess;
}

hipError_t hipStreamWaitEvent(hipStream_t stream, hipEvent_t event, unsigned /*flags*/) {
  const std::scoped_lock lock(Hip::only().mutex);
  const auto& own = behind<StandInEvent>(event);
  stream->work.emplace_back([&own, record = own.records] { return !own.pending.contains(record); });
  return hipSuccess;
}

hipError_t hipEventElapsedTime(float* milliseconds, hipEvent_t start, hipEvent_t end) {
  const std::scoped_lock lock(Hip::only().mutex);
  const auto& first = behind<StandInEvent>(start);
  const auto& last = behind<StandInEvent>(end);
  if (first.device != last.device) return hipErrorInvalidHandle;
  if (!first.time || !last.time) return hipErrorNotReady;
  *milliseconds = std::chrono::duration<float, std::milli>(*last.time - *first.time).count();
  return hipSuccess;
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
