#pragma once

#include <list>
#include <memory>
#include <vector>

#include "machine/sim/timeline.hpp"
#include "model/simulation.hpp"

namespace xferlab::machine::sim {

/// Something that carries a limited number of bytes a second: an engine, one direction of a link, a memory.
struct Channel {
  double gb_per_s = 0;
  Cost source = nullptr;   // of that figure
  double limiting_us = 0;  // for which it has held flows back

  // While rates are being shared out.
  double load = 0;  // the weights of the flows that have no rate yet
  double left = 0;
  bool limits = false;
  std::uint64_t generation = 0;
};

/// A flow puts `weight` bytes on the channel for each byte that it moves.
struct Demand {
  Channel* channel = nullptr;
  double weight = 1;
};

/// Bytes in flight. Flows share each channel evenly, and what one cannot use goes to the others.
class Flows {
 public:
  explicit Flows(Timeline& timeline) : timeline_(&timeline) {}

  void start(double bytes, std::vector<Demand> demands, Timeline::Event done);
  /// A flow that lasts as long as what is returned, which gives the bytes that it has moved.
  std::shared_ptr<std::function<double()>> start_endless(std::vector<Demand> demands);
  void clear();

 private:
  struct Flow {
    double bytes = 0;
    std::vector<Demand> demands;
    Timeline::Event done;
    double moved = 0;
    double bytes_per_us = 0;
  };

  void catch_up();
  void share_out();
  void reschedule();
  void wake_at(Micros time);
  void finish_due();

  Timeline* timeline_;
  std::list<Flow> flows_;
  std::vector<Channel*> limiting_;
  Micros caught_up_{0};
  Micros next_change_{0};  // before which a crowd of flows keeps its rates
  Micros wake_{0};
  std::uint64_t generation_ = 0;  // tells the one valid wake-up from those that a change has overtaken
};

}  // namespace xferlab::machine::sim
