#include "api/python/descriptions.hpp"

#include <pybind11/stl.h>

#include "api/python/borrowing.hpp"
#include "api/python/in_flight.hpp"
#include "xferlab/bind.hpp"

namespace xferlab::python {
namespace {

std::string path_text(py::handle path) { return py::module_::import("os").attr("fsencode")(path).cast<std::string>(); }

/// A name or a message may hold any bytes.
py::object python_text(const std::string& text) { return py::bytes(text).attr("decode")("utf-8", "replace"); }

py::object python_cell(const api::Cell& cell) {
  const auto* text = std::get_if<std::string>(&cell);
  if (text == nullptr) return py::cast(cell);
  return text->empty() ? py::none() : python_text(*text);
}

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
      py::isinstance<py::dict>(what) ? api::Description::parse(json_of(what)) : api::Description::load(path_text(what));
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

py::object run_rows(py::handle what, const py::object& machine, py::handle set, py::handle only) {
  const api::Description description = description_from(what, set, only);
  const std::string name = path_text(machine);
  const api::Results results = unlocked([&] { return api::Plan(description, name).run(); });
  py::list records;
  for (const api::Row& row : results.rows()) {
    py::dict record;
    for (const std::string& column : row.columns()) record[python_text(column)] = python_cell(row.cell(column));
    records.append(record);
  }
  // Whatever a caller asks of all rows is true of none.
  if (records.empty()) throw api::Error(api::Outcome::could_not_run, results.summary());
  return py::module_::import("xferlab._rows")
      .attr("Rows")(records, static_cast<int>(results.outcome()), python_text(results.summary()));
}

void use_tuning(py::handle path) {
  const auto name = path.is_none() ? std::nullopt : std::optional(path_text(path));
  unlocked([&] { api::use_tuning(name); });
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
  module.def("run", run_rows, py::arg("what"), py::kw_only(), py::arg("machine") = "local", set, only,
             "Measures and validates every case of a description, and gives a dict of columns for each.");
  module.def("use_tuning", use_tuning, py::arg("path"),
             "Has copies take the ways that `xferlab tune` found on this machine, or with None the built-in ones.");
}

}  // namespace xferlab::python
