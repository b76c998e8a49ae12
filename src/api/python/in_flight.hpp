#pragma once

// Keeps arrays alive until the GPU has finished with them.

#include "api/python/frameworks.hpp"

namespace xferlab::python {

/// Starts the thread of xferlab/_releasing.py, if it is not running.
void keep_until(api::Receipt receipt, py::object owners);
/// Gives up those whose copies have finished.
py::list take_finished();
/// Says whether nothing is kept. If so the releasing thread must end, and the next call starts another.
bool retire_if_idle();

/// Runs a call of the library without the interpreter's lock.
template <class Call>
auto unlocked(const Call& call) {
  const py::gil_scoped_release release;
  return call();
}

}  // namespace xferlab::python
