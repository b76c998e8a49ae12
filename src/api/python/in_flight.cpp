#include "api/python/in_flight.hpp"

#include <algorithm>
#include <deque>
#include <map>
#include <thread>

namespace xferlab::python {
namespace {

struct Kept {
  api::Receipt receipt;
  py::object owners;
};

/// Guarded by the interpreter's lock, and never destroyed, since that could only be after the interpreter.
struct InFlight {
  /// One thread's calls on one stream finish in order.
  std::map<std::pair<std::thread::id, api::Receipt::Stream>, std::deque<Kept>> queues;
  bool has_thread = false;
};

InFlight& in_flight() {
  static auto* const kAll = new InFlight;
  return *kAll;
}

/// A GPU that has failed uses no array, and the program's next call will hear of it.
bool has_finished(const Kept& kept) {
  try {
    return kept.receipt.done();
  } catch (const api::Error&) {
    return true;
  }
}

}  // namespace

void keep_until(api::Receipt receipt, py::object owners) {
  if (!receipt) return;
  const std::pair queue(std::this_thread::get_id(), receipt.stream());
  in_flight().queues[queue].push_back({std::move(receipt), std::move(owners)});
  if (!std::exchange(in_flight().has_thread, true)) py::module_::import("xferlab._releasing").attr("start")();
}

py::list take_finished() {
  // Nothing here may run Python, as even making a list can, since another thread could then change the queues.
  std::vector<Kept> finished;
  auto& queues = in_flight().queues;
  for (auto entry = queues.begin(); entry != queues.end();) {
    std::deque<Kept>& queue = entry->second;
    const auto end = has_finished(queue.back()) ? queue.end() : std::ranges::partition_point(queue, has_finished);
    std::move(queue.begin(), end, std::back_inserter(finished));
    queue.erase(queue.begin(), end);
    entry = queue.empty() ? queues.erase(entry) : std::next(entry);
  }
  py::list owners;
  for (const Kept& kept : finished) owners.append(kept.owners);
  return owners;
}

bool retire_if_idle() {
  in_flight().has_thread = !in_flight().queues.empty();
  return !in_flight().has_thread;
}

}  // namespace xferlab::python
