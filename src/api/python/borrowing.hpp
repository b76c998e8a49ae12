#pragma once

// Views of Python's arrays, by the buffer protocol or DLPack.

#include <vector>

#include "api/python/frameworks.hpp"

namespace xferlab::python {

/// Python sees it as both a TypeError and a ValueError.
class NotAnArray : public std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// Borrows the arrays of one call. The stream must have met them all.
class Borrower {
 public:
  explicit Borrower(const StreamChoice& stream) : stream_(&stream) {}

  api::Array array(py::handle object);
  std::vector<api::Array> arrays(const py::tuple& objects);
  /// From an array or a sequence of whole numbers. `numbers` holds them if they had to be converted.
  api::Indices indices(py::handle object, std::vector<std::int64_t>& numbers);

  /// What keeps their memory.
  [[nodiscard]] const py::list& owners() const { return owners_; }

 private:
  api::Array by_capsule(py::handle object, Framework framework);

  const StreamChoice* stream_;
  py::list owners_;
};

/// The items of a list of arrays, which the stream meets.
py::tuple array_list(py::handle sequence, StreamChoice& stream);

}  // namespace xferlab::python
