#pragma once

#include "executor/engines/gpu/runtime.hpp"

#include <map>
#include <vector>

namespace xferlab::executor {

/// Reads the marks of streams. Those of different GPUs cannot be compared, so each GPU's time runs from its own first
/// start, and a gate makes those simultaneous.
class Stopwatch {
 public:
  void add(Device device, Stream& stream) { streams_[device].push_back(&stream); }
  [[nodiscard]] bool empty() const { return streams_.empty(); }

  [[nodiscard]] Micros until_end_of(Device device, Stream& stream) const {
    return stream.time_of(Mark::end, *streams_.at(device).front()) - first_start(device);
  }

  [[nodiscard]] Micros longest() const {
    Micros longest{};
    for (const auto& [device, streams] : streams_) {
      const Micros start = first_start(device);
      for (Stream* stream : streams) longest = std::max(longest, stream->time_of(Mark::end, *streams.front()) - start);
    }
    return longest;
  }

 private:
  [[nodiscard]] Micros first_start(Device device) const {
    const auto& streams = streams_.at(device);
    Micros first{};
    for (std::size_t i = 1; i < streams.size(); ++i)
      first = std::min(first, streams[i]->time_of(Mark::start, *streams.front()));
    return first;
  }

  std::map<Device, std::vector<Stream*>> streams_;
};

}  // namespace xferlab::executor
