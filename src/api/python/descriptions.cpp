#include "api/python/descriptions.hpp"

#include <pybind11/stl.h>

#include "api/python/borrowing.hpp"
#include "api/python/in_flight.hpp"
#include "xferlab/bind.hpp"

namespace xferlab::python {
namespace {

/// JSON, which is also YAML. NumPy's numbers, paths and ranges are written as Python's own.
std::string json_of(py::handle value) {
  const py::cpp_function plain([](py::handle other) -> py::object {
    if (py::hasattr(other, "tolist")) return other.attr("tolist")();
    if (py::hasattr(other, "__fspath__")) return other.attr("__fspath__")();
    return py::list(py::reinterpret_borrow<py::object>(other));
  });
  return py::module_::import("json")
      .attr("dumps")(value, py::arg("default") = plain, py::arg("ensure_ascii") = false)
      .cast<std::string>();
}

/// `what` is a preset, a path, or the description itself as a dict.
api::Description description_from(py::handle what, py::handle set, py::handle only) {
  api::Description description =
      py::isinstance<py::dict>(what)
          ? api::Description::parse(json_of(what))
          : api::Description::load(py::module_::import("os").attr("fsencode")(what).cast<std::string>());
  if (!set.is_none()) {
    for (const auto& [key, value] : py::dict(py::reinterpret_borrow<py::object>(set)))
      description.set(py::str(key), py::isinstance<py::str>(value) ? value.cast<std::string>() : json_of(value));
  }
  if (py::isinstance<py::str>(only)) return description.only(only.cast<std::string>());
  if (!only.is_none()) {
    for (const py::handle test : only) description.only(py::str(test));
  }
  return description;
}

/// Bytes may stand for anything, but other numbers would be added as what they are not.
void require_summed_type(const std::string& name, const api::Array& array, const std::string& summed) {
  using enum dlpack::TypeCode;
  const dlpack::TypeCode code = type_code_of(array);
  if (array.element_bytes == 1 ? code == unsigned_integer : code == (summed == "bf16" ? brain_floating : floating))
    return;
  throw py::value_error("the case sums '" + name + "' as " + summed + ", but its array has another type; set 'dtype'");
}

class PythonPlan {
 public:
  PythonPlan(const api::Description& description, const py::dict& arrays, const api::BindOptions& options) {
    StreamChoice choice{py::none()};
    for (const auto& [name, array] : arrays) choice.meet(producer_of(array));
    Borrower borrower(choice);
    api::Buffers buffers;
    for (const auto& [name, array] : arrays)
      buffers[py::str(name)] = array.is_none() ? std::nullopt : std::optional(borrower.array(array));
    leader_ = choice.leader();
    owners_ = borrower.owners();
    core_ = unlocked([&] { return std::make_unique<api::BoundPlan>(description, buffers, options); });
    for (const auto& [name, array] : buffers) {
      if (const auto summed = core_->summed_as(name); summed && array) require_summed_type(name, *array, *summed);
    }
  }

  /// Closing may wait for a GPU, and comes before the arrays are let go.
  ~PythonPlan() {
    PyThreadState* const thread = PyEval_SaveThread();
    core_.reset();
    PyEval_RestoreThread(thread);
  }
  PythonPlan(const PythonPlan&) = delete;
  PythonPlan& operator=(const PythonPlan&) = delete;

  [[nodiscard]] const api::BoundPlan& core() const { return *core_; }
  [[nodiscard]] const Producer& leader() const { return leader_; }

 private:
  Producer leader_;
  py::object owners_;
  std::unique_ptr<api::BoundPlan> core_;
};

std::unique_ptr<PythonPlan> bind_plan(py::handle what, const py::object& buffers, py::handle set, py::handle only,
                                      const std::optional<std::string>& case_id, py::handle max_blocks,
                                      const std::vector<unsigned>& gpus) {
  const api::BindOptions options{
      case_id, StreamChoice(py::none()).options(max_blocks).max_blocks, {gpus.begin(), gpus.end()}};
  return std::make_unique<PythonPlan>(description_from(what, set, only), py::dict(buffers), options);
}

/// The plan itself is kept while it is in flight, so that dropping it does not wait.
void launch_plan(const py::object& self, py::handle stream, py::handle max_blocks) {
  const auto& plan = self.cast<const PythonPlan&>();
  StreamChoice choice(stream);
  choice.meet(plan.leader());
  const api::CopyOptions options = choice.options(max_blocks);
  keep_until(unlocked([&] { return plan.core().launch(options); }), self);
}

}  // namespace

void define_descriptions(py::module_& module) {
  const py::arg_v set = py::arg("set") = py::none();
  const py::arg_v only = py::arg("only") = py::none();
  const py::arg_v max_blocks = py::arg("max_blocks") = py::none();
  py::class_<PythonPlan>(module, "BoundPlan", "What bind() gives.")
      .def("launch", launch_plan, py::arg("stream") = py::none(), max_blocks,
           "Runs the case once, in the order of the stream.")
      .def_property_readonly(
          "blocks", [](const PythonPlan& plan) { return plan.core().blocks(); },
          "Whether a launch returns only when it has ended, because the host must drive it.")
      .def_property_readonly("case_id", [](const PythonPlan& plan) { return plan.core().case_id(); });
  module.def("bind", bind_plan, py::arg("what"), py::arg("buffers"), py::kw_only(), set, only,
             py::arg("case_id") = py::none(), max_blocks, py::arg("gpus") = py::tuple(),
             "Plans the one case of a description on these arrays, by the names of its buffers.");
}

}  // namespace xferlab::python
