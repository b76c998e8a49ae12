#pragma once

#include <pybind11/pybind11.h>

namespace xferlab::python {

/// Adds copy, copy_many, CopyList, Pages and explain.
void define_copies(pybind11::module_& module);

}  // namespace xferlab::python
