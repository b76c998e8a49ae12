#pragma once

// Times planned cases, and proves that their bytes arrived. A `Runner` takes each through its rounds, `soak` repeats
// them for a time, `tune` searches for the fastest way, and `calibrate` fits a simulated machine to a real one.

#include "measure/calibration.hpp"
#include "measure/runner.hpp"
#include "measure/soak.hpp"
#include "measure/tuner.hpp"
