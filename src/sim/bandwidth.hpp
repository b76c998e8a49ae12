#pragma once

#include <list>
#include <vector>

#include "sim/timeline.hpp"

namespace xferlab::sim {

/// Something that carries a limited number of bytes a second: an engine, one direction of a link, a memory.
struct Channel {
  double gb_per_s = 0;
  double load = 0;  // the weights of the flows on it
};

/// A flow puts `weight` bytes on the channel for each byte that it moves.
struct Demand {
  Channel* channel = nullptr;
  double weight = 1;
};

/// Bytes in flight. Flows share each channel evenly, and each moves at the pace of its slowest.
class Flows {
 public:
  explicit Flows(Timeline& timeline) : timeline_(&timeline) {}

  void start(double bytes, std::vector<Demand> demands, Timeline::Event done);
  void clear();

 private:
  struct Flow {
    double bytes_left = 0;
    std::vector<Demand> demands;
    Timeline::Event done;
    double bytes_per_us = 0;
  };

  void catch_up();
  void reschedule();
  void finish_due();

  Timeline* timeline_;
  std::list<Flow> flows_;
  Micros caught_up_{0};
  std::uint64_t generation_ = 0;  // tells the one valid wake-up from those that a change has overtaken
};

}  // namespace xferlab::sim
