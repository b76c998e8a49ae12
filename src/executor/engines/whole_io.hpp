#pragma once

#include <span>

#include "base/units.hpp"

namespace xferlab::executor {

// pread and pwrite until all the bytes have moved. Each throws RunError with the cause.
void read_whole(int descriptor, Bytes offset, std::span<std::byte> bytes);
void write_whole(int descriptor, Bytes offset, std::span<const std::byte> bytes);

/// Returns once the device has made the file's data durable. Throws RunError.
void flush_whole(int descriptor);

}  // namespace xferlab::executor
