#include "api/python/borrowing.hpp"

#include <algorithm>
#include <string_view>

namespace xferlab::python {
namespace {

using dlpack::DeviceKind;
using dlpack::TypeCode;

std::uint64_t type_of(TypeCode code, std::size_t bits, std::size_t lanes = 1) {
  return static_cast<std::uint64_t>(code) << 32U | lanes << 16U | bits;
}

TypeCode code_of(std::uint64_t type) { return static_cast<TypeCode>(type >> 32U); }

api::Number number_of(std::uint64_t type) {
  const TypeCode code = code_of(type);
  if (type != type_of(code, type & 0xffffU)) return api::Number::other;  // a record, or several lanes
  if (code == TypeCode::floating) return api::Number::floating;
  if (code == TypeCode::brain_floating) return api::Number::brain_floating;
  return code == TypeCode::unsigned_integer ? api::Number::bits : api::Number::other;
}

bool is_on_gpu(DeviceKind kind) {
  return kind == DeviceKind::cuda || kind == DeviceKind::rocm || kind == DeviceKind::cuda_managed;
}

api::Array from_tensor(const dlpack::Tensor& tensor, bool read_only) {
  const DeviceKind kind = tensor.device_kind;
  if (!is_on_gpu(kind) && kind != DeviceKind::cpu && kind != DeviceKind::cuda_host && kind != DeviceKind::rocm_host)
    throw py::value_error("an array is neither on the host nor on a GPU of CUDA or HIP");
  const std::size_t bits = std::size_t{tensor.bits} * tensor.lanes;
  if (bits % 8 != 0) throw py::value_error("an array's elements are not whole bytes");
  api::Array array{static_cast<const std::byte*>(tensor.data) + tensor.byte_offset,
                   {tensor.shape, tensor.shape + tensor.axes},
                   {},
                   bits / 8,
                   type_of(tensor.code, tensor.bits, tensor.lanes),
                   read_only};
  array.number = number_of(array.type);
  if (tensor.strides != nullptr) array.strides.assign(tensor.strides, tensor.strides + tensor.axes);
  for (std::int64_t& stride : array.strides) stride *= static_cast<std::int64_t>(array.element_bytes);
  if (is_on_gpu(kind)) array.gpu = static_cast<unsigned>(tensor.device);
  return array;
}

/// A format of Python's struct module, as DLPack would name it if it can.
std::uint64_t type_of(std::string_view format, std::size_t bytes) {
  if (format.find_first_of("@=<") == 0) format.remove_prefix(1);
  const auto is_one_of = [format](std::string_view letters) {
    return format.size() == 1 && letters.find(format) != std::string_view::npos;
  };
  if (is_one_of("bhilqn")) return type_of(TypeCode::integer, 8 * bytes);
  if (is_one_of("BHILQN")) return type_of(TypeCode::unsigned_integer, 8 * bytes);
  if (is_one_of("efd")) return type_of(TypeCode::floating, 8 * bytes);
  if (is_one_of("?")) return type_of(TypeCode::boolean, 8 * bytes);
  if (format == "Zf" || format == "Zd") return type_of(TypeCode::complex, 8 * bytes);
  bool in_name = false;  // of a record's field
  for (const char letter : format) {
    in_name = in_name != (letter == ':');
    if (letter == 'O' && !in_name)
      throw py::value_error("an array holds Python objects, which cannot be copied as bytes");
  }
  return std::hash<std::string_view>()(format) | std::uint64_t{1} << 63U;
}

api::Array from_buffer(const Py_buffer& buffer) {
  if (buffer.suboffsets != nullptr) throw py::value_error("an array is made of pointers to its rows");
  const auto bytes = static_cast<std::size_t>(buffer.itemsize);
  const std::uint64_t type = type_of(buffer.format, bytes);
  return {buffer.buf,
          {buffer.shape, buffer.shape + buffer.ndim},
          {buffer.strides, buffer.strides + buffer.ndim},
          bytes,
          type,
          buffer.readonly != 0,
          std::nullopt,
          number_of(type)};
}

/// PyTorch may only note that a tensor is negated or conjugated, and its memory then holds other values.
void refuse_lazy_signs(py::handle tensor, const api::Array& array) {
  const TypeCode code = code_of(array.type);
  if (code != TypeCode::floating && code != TypeCode::complex) return;
  static PyObject* const kIsNeg = PyUnicode_InternFromString("is_neg");
  const auto negated = py::reinterpret_steal<py::object>(PyObject_CallMethodNoArgs(tensor.ptr(), kIsNeg));
  if (!negated) throw py::error_already_set();
  if (negated.ptr() == Py_True || (code == TypeCode::complex && tensor.attr("is_conj")().cast<bool>()))
    throw py::value_error("a tensor's negation or conjugation is still pending; call resolve_neg() or resolve_conj()");
}

[[noreturn]] void refuse_export(py::error_already_set& cause) {
  if (!cause.matches(PyExc_Exception) || cause.matches(PyExc_MemoryError)) throw cause;
  const std::string message = "an array will not show its memory: " + std::string(py::str(cause.value()));
  py::raise_from(cause, PyExc_ValueError, message.c_str());
  throw py::error_already_set();
}

}  // namespace

api::Array Borrower::array(py::handle object) {
  const Producer& producer = producer_of(object);
  if (producer.framework == Framework::other && PyObject_CheckBuffer(object.ptr()) != 0) {
    if (const auto view = py::reinterpret_steal<py::object>(PyMemoryView_FromObject(object.ptr()))) {
      owners_.append(view);
      return from_buffer(*PyMemoryView_GET_BUFFER(view.ptr()));
    }
    PyErr_Clear();  // as for an array of JAX that is on a GPU
  }
  try {
    api::Array array;
    if (dlpack::Tensor tensor{}; producer.exchange == nullptr) {
      array = by_capsule(object, producer.framework);
    } else if (producer.exchange->view(object.ptr(), &tensor) == 0) {
      owners_.append(object);
      array = from_tensor(tensor, false);
    } else {
      throw py::error_already_set();
    }
    if (producer.framework == Framework::torch) refuse_lazy_signs(object, array);
    return array;
  } catch (py::error_already_set& error) {
    refuse_export(error);
  }
}

api::Array Borrower::by_capsule(py::handle object, Framework framework) {
  if (!py::hasattr(object, "__dlpack__")) {
    throw NotAnArray("expected an array with DLPack or the buffer protocol, and got " +
                     std::string(py::str(py::type::handle_of(object).attr("__name__"))));
  }
  const py::object source =
      framework == Framework::torch ? object.attr("detach")() : py::reinterpret_borrow<py::object>(object);
  const py::tuple device = source.attr("__dlpack_device__")();
  const auto kind = static_cast<DeviceKind>(py::int_(device[0]).cast<std::int32_t>());
  py::dict arguments;
  if (is_on_gpu(kind)) {
    // DLPack has -1 for no waiting, and on CUDA 1 for the default stream.
    const std::intptr_t stream = stream_->is_ordered_for(framework)
                                     ? -1
                                     : reinterpret_cast<std::intptr_t>(stream_->on(device[1].cast<unsigned>()));
    arguments["stream"] = stream == 0 && kind != DeviceKind::rocm ? 1 : stream;
  }
  py::object capsule;
  try {
    capsule = source.attr("__dlpack__")(py::arg("max_version") = py::make_tuple(1, 0), **arguments);
  } catch (const py::error_already_set& error) {
    if (!error.matches(PyExc_TypeError)) throw;
    capsule = source.attr("__dlpack__")(**arguments);  // as the specification says, for a producer before version 1
  }
  owners_.append(capsule);  // which is not marked as used, so it still releases its tensor
  if (PyCapsule_IsValid(capsule.ptr(), "dltensor") != 0) {
    // Such a capsule cannot say that its array is read-only, as those of JAX are.
    return from_tensor(*static_cast<const dlpack::Tensor*>(PyCapsule_GetPointer(capsule.ptr(), "dltensor")),
                       py::hasattr(object, "block_until_ready"));
  }
  const auto* managed =
      static_cast<const dlpack::VersionedTensor*>(PyCapsule_GetPointer(capsule.ptr(), "dltensor_versioned"));
  if (managed == nullptr) throw py::error_already_set();
  if (managed->version.major != 1) throw py::value_error("an array has a later version of DLPack than 1");
  constexpr auto kNotForWriting = dlpack::VersionedTensor::kReadOnly | dlpack::VersionedTensor::kIsCopied;
  return from_tensor(managed->tensor, (managed->flags & kNotForWriting) != 0);
}

std::vector<api::Array> Borrower::arrays(const py::tuple& objects) {
  std::vector<api::Array> all;
  all.reserve(objects.size());
  for (const py::handle object : objects) all.push_back(array(object));
  return all;
}

api::Indices Borrower::indices(py::handle object, std::vector<std::int64_t>& numbers) {
  constexpr const char* kExpected = "page indices are whole numbers, in a sequence or an array with one axis";
  const bool is_sequence =
      PyList_Check(object.ptr()) != 0 || PyTuple_Check(object.ptr()) != 0 || PyRange_Check(object.ptr()) != 0;
  if (!is_sequence) {
    const api::Array own = array(object);
    const bool is_whole = own.type == type_of(TypeCode::integer, 8 * own.element_bytes) ||
                          own.type == type_of(TypeCode::unsigned_integer, 8 * own.element_bytes);
    if (own.shape.size() != 1 || (!is_whole && own.shape.front() != 0)) throw py::value_error(kExpected);
    if (own.element_bytes >= sizeof(std::int32_t) || own.gpu) {
      api::Indices indices(static_cast<const std::int32_t*>(own.data), static_cast<std::size_t>(own.shape.front()));
      indices.index_bytes = own.element_bytes;
      indices.step = own.strides.empty() ? static_cast<std::int64_t>(own.element_bytes) : own.strides.front();
      return indices;
    }
  }
  const py::tuple items(py::reinterpret_borrow<py::object>(object));
  numbers.reserve(items.size());
  for (const py::handle item : items) {
    if (PyIndex_Check(item.ptr()) == 0 || PyBool_Check(item.ptr()) != 0) throw py::value_error(kExpected);
    numbers.push_back(PyNumber_AsSsize_t(item.ptr(), nullptr));
    if (numbers.back() == -1 && PyErr_Occurred() != nullptr) throw py::error_already_set();
  }
  return numbers;
}

py::tuple array_list(py::handle sequence, StreamChoice& stream) {
  if (!py::isinstance<py::iterable>(sequence)) throw NotAnArray("expected a list of arrays");
  py::tuple items(py::reinterpret_borrow<py::object>(sequence));
  for (const py::handle item : items) stream.meet(producer_of(item));
  return items;
}

}  // namespace xferlab::python
