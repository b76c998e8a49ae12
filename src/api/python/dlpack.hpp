#pragma once

// The layouts of DLPack 1.3, which its specification fixes. Distributions' headers are too old to have the table of
// functions that spares a call into Python for each array.

#include <cstdint>

namespace xferlab::python::dlpack {

enum class DeviceKind : std::int32_t {  // NOLINT(performance-enum-size)
  cpu = 1,
  cuda = 2,
  cuda_host = 3,
  rocm = 10,
  rocm_host = 11,
  cuda_managed = 13
};
enum class TypeCode : std::uint8_t {
  integer = 0,
  unsigned_integer = 1,
  floating = 2,
  brain_floating = 4,
  complex = 5,
  boolean = 6
};

struct Tensor {
  void* data;
  DeviceKind device_kind;
  std::int32_t device;
  std::int32_t axes;
  TypeCode code;
  std::uint8_t bits;
  std::uint16_t lanes;
  const std::int64_t* shape;
  const std::int64_t* strides;  // in elements; null if they are packed
  std::uint64_t byte_offset;
};

struct Version {
  std::uint32_t major;
  std::uint32_t minor;
};

/// In a capsule named "dltensor_versioned". One named "dltensor" starts with its Tensor.
struct VersionedTensor {
  static constexpr std::uint64_t kReadOnly = 1;
  static constexpr std::uint64_t kIsCopied = 2;

  Version version;
  void* owner;
  void (*release)(VersionedTensor*);
  std::uint64_t flags;
  Tensor tensor;
};

/// In a capsule named "dlpack_exchange_api". Each function gives 0, or sets a Python error.
struct Exchange {
  Version version;
  const Exchange* older;
  void* allocate;
  void* export_owned;
  void* import_owned;
  int (*view)(void* object, Tensor* out);
  int (*current_stream)(DeviceKind kind, std::int32_t device, void** out);
};

}  // namespace xferlab::python::dlpack
