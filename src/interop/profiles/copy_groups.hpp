#pragma once

#include "model/profile.hpp"

namespace xferlab::interop {

/// A run of copies that stands for those of its shape.
struct SampleRun {
  Profile run;
  double scale = 1;  // how many times as much they all are
};

/// The copies of one direction and one class of size. A run of them follows one another on a stream with nothing in
/// between, so that it can be issued as one without changing what the program sees.
struct CopyGroup {
  Direction direction;
  Bytes smallest = 0;
  Bytes largest = 0;
  ProfileTally recorded;
  std::size_t runs = 0;
  std::size_t host_waits = 0;  // runs that nothing else parts from the one before
  std::vector<SampleRun> samples;
};

/// Of the chosen copies that have a size. Those that took longest come first.
std::vector<CopyGroup> group_copies(const Profile& profile, const Work& choice);

}  // namespace xferlab::interop
