// xferlab._core, which is a thin layer over the library's public headers.

#include "api/python/borrowing.hpp"
#include "api/python/copies.hpp"
#include "api/python/descriptions.hpp"
#include "api/python/in_flight.hpp"
#include "xferlab/xferlab.hpp"

namespace xferlab::python {
namespace {

void translate(std::exception_ptr thrown) {
  try {
    std::rethrow_exception(std::move(thrown));
  } catch (const api::BadIndex& error) {
    PyErr_SetString(PyExc_IndexError, error.what());
  } catch (const api::Error& error) {
    PyErr_SetString(error.outcome() == api::Outcome::bad_input ? PyExc_ValueError : PyExc_RuntimeError, error.what());
  }
}

}  // namespace

PYBIND11_MODULE(_core, module) {  // NOLINT
  py::register_local_exception_translator(translate);
  py::register_local_exception<NotAnArray>(module, "NotAnArray",
                                           py::make_tuple(py::handle(PyExc_TypeError), py::handle(PyExc_ValueError)));
  module.attr("__version__") = api::version();
  module.def("take_finished", take_finished);
  module.def("retire_if_idle", retire_if_idle);
  define_copies(module);
  define_descriptions(module);
}

}  // namespace xferlab::python
