#pragma once

// The executor turns a schedule into moving bytes, on whatever addresses it is given.
//
// `offer_engines` asks each engine what it can do on a machine. `make_program` turns a schedule and its carriers into
// queues and signals. A `Session` prepares those once on a `Workspace`, and then prelaunches, triggers and waits for
// each run. tests/executor/alone_test.cpp does all of that, with nothing of the laboratory.

#include "executor/engines/catalog.hpp"
#include "executor/platform.hpp"
#include "executor/program_maker.hpp"
#include "executor/scheduler/session.hpp"
