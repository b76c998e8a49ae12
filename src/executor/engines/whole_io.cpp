#include "executor/engines/whole_io.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <cerrno>

#include "base/error.hpp"

namespace xferlab::executor {
namespace {

template <class Call, class Byte>
void repeat_until_whole(const char* verb, Call call, int descriptor, Bytes offset, std::span<Byte> bytes) {
  while (!bytes.empty()) {
    const ssize_t moved = call(descriptor, bytes.data(), bytes.size(), static_cast<off_t>(offset));
    if (moved < 0 && errno == EINTR) continue;
    if (moved <= 0)
      throw RunError(fmt::format("cannot {} a scratch file: {}", verb, moved < 0 ? last_error() : "it ends too soon"));
    bytes = bytes.subspan(static_cast<std::size_t>(moved));
    offset += static_cast<Bytes>(moved);
  }
}

}  // namespace

void read_whole(int descriptor, Bytes offset, std::span<std::byte> bytes) {
  repeat_until_whole("read", pread, descriptor, offset, bytes);
}

void write_whole(int descriptor, Bytes offset, std::span<const std::byte> bytes) {
  repeat_until_whole("write", pwrite, descriptor, offset, bytes);
}

void flush_whole(int descriptor) {
  if (fdatasync(descriptor) != 0) throw RunError("cannot flush a scratch file: " + last_error());
}

}  // namespace xferlab::executor
