#pragma once

#include <pybind11/pybind11.h>

namespace xferlab::python {

/// Adds bind, BoundPlan and run.
void define_descriptions(pybind11::module_& module);

}  // namespace xferlab::python
