#pragma once

#include "executor/platform.hpp"

namespace xferlab::executor {

/// One call that reads, writes or flushes a file.
struct FileRequest {
  enum class Kind : std::uint8_t { read, write, flush };

  Kind kind{};
  Span disk;
  Span memory;
  Bytes bytes = 0;
};

/// A queue's copies, cut into requests.
struct QueueRequests {
  std::vector<FileRequest> all;
  std::vector<std::size_t> counts;  // by command, without the flushes that come before a signal or a barrier
  Bytes largest = 0;
  std::size_t depth = 0;  // how many can be in flight
};

QueueRequests requests_of(const Program& program, const Queue& queue);

/// Its reads and writes, without making them.
std::size_t request_count(const Program& program, const Queue& queue);

}  // namespace xferlab::executor
