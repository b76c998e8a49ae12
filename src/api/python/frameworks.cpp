#include "api/python/frameworks.hpp"

#include <limits>
#include <unordered_map>

namespace xferlab::python {
namespace {

bool is_from(py::handle array, const char* module, const char* type) {
  const py::dict loaded = py::module_::import("sys").attr("modules");
  return loaded.contains(module) && py::hasattr(loaded[module], type) &&
         py::isinstance(array, loaded[module].attr(type));
}

Producer identify(py::handle array) {
  if (is_from(array, "cupy", "ndarray")) return {Framework::cupy};
  if (!is_from(array, "torch", "Tensor")) return {};
  // Only PyTorch's table is used, since that way of export cannot say that an array is read-only.
  const py::object capsule = py::getattr(py::type::handle_of(array), "__dlpack_c_exchange_api__", py::none());
  if (PyCapsule_IsValid(capsule.ptr(), "dlpack_exchange_api") == 0) return {Framework::torch};
  const auto* exchange =
      static_cast<const dlpack::Exchange*>(PyCapsule_GetPointer(capsule.ptr(), "dlpack_exchange_api"));
  return {Framework::torch, exchange->version.major == 1 && exchange->view != nullptr ? exchange : nullptr};
}

void* handle_from(py::handle number) {
  void* const handle = PyLong_AsVoidPtr(number.ptr());
  if (PyErr_Occurred() != nullptr) throw py::error_already_set();
  return handle;
}

void* handle_of(py::handle stream) {
  if (PyLong_Check(stream.ptr()) != 0 && PyBool_Check(stream.ptr()) == 0 && stream >= py::int_(0))
    return handle_from(stream);
  for (const char* name : {"cuda_stream", "ptr"}) {
    if (const py::object handle = py::getattr(stream, name, py::none()); !handle.is_none()) return handle_from(handle);
  }
  if (py::hasattr(stream, "__cuda_stream__")) return handle_from(py::tuple(stream.attr("__cuda_stream__")())[1]);
  throw py::value_error("stream is a stream of PyTorch or CuPy, or the handle of one as an int");
}

}  // namespace

const Producer& producer_of(py::handle array) {
  static auto* const kKnown = new std::unordered_map<PyTypeObject*, Producer>;  // which outlives the interpreter
  PyTypeObject* const type = Py_TYPE(array.ptr());
  if (const auto found = kKnown->find(type); found != kKnown->end()) return found->second;
  const Producer producer = identify(array);
  py::type::handle_of(array).inc_ref();  // so that no other type gets its address
  return kKnown->emplace(type, producer).first->second;
}

StreamChoice::StreamChoice(py::handle given) {
  if (!given.is_none()) given_ = handle_of(given);
}

void StreamChoice::meet(const Producer& producer) {
  if (producer.framework > leader_.framework) leader_ = producer;
}

void* StreamChoice::on(unsigned gpu) const {
  if (given_ || leader_.framework == Framework::other) return given_.value_or(nullptr);
  if (foreseen_ && foreseen_->first == gpu) return foreseen_->second;
  const py::gil_scoped_acquire lock;
  if (leader_.exchange != nullptr) {
    void* stream = nullptr;  // PyTorch takes this kind for AMD's GPUs too
    if (leader_.exchange->current_stream(dlpack::DeviceKind::cuda, static_cast<std::int32_t>(gpu), &stream) != 0)
      throw py::error_already_set();
    return stream;
  }
  if (leader_.framework == Framework::cupy)
    return handle_of(py::module_::import("cupy").attr("cuda").attr("get_current_stream")(gpu));
  return handle_of(py::module_::import("torch").attr("cuda").attr("current_stream")(gpu));
}

void StreamChoice::foresee(const api::Array& array) {
  if (array.gpu && !foreseen_) foreseen_.emplace(*array.gpu, on(*array.gpu));
}

bool StreamChoice::is_ordered_for(Framework framework) const {
  return framework != Framework::other && (given_ || framework == leader_.framework);
}

api::CopyOptions StreamChoice::options(py::handle max_blocks) const {
  api::CopyOptions options;
  options.receipt = true;
  options.stream = given_.value_or(nullptr);
  if (!given_) options.stream_on = [this](unsigned gpu) { return on(gpu); };
  if (max_blocks.is_none()) return options;
  const Py_ssize_t count = PyIndex_Check(max_blocks.ptr()) != 0 ? PyNumber_AsSsize_t(max_blocks.ptr(), nullptr) : -1;
  if (count < 0) throw py::value_error("max_blocks is None, or a whole number from 0 up");
  options.max_blocks = static_cast<unsigned>(std::min<Py_ssize_t>(count, std::numeric_limits<int>::max()));
  return options;
}

}  // namespace xferlab::python
