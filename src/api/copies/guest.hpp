#pragma once

// The library's one way to the GPU runtime of the program that it is in.

#include "api/public_errors.hpp"
#include "executor/engines/gpu/guest.hpp"
#include "xferlab/copy.hpp"

struct xferlab::api::Receipt::State {
  std::unique_ptr<executor::StreamEvent> event;
  Stream stream;
};

namespace xferlab::copies {

using executor::Address;
using executor::Residence;

/// Null until the program has started a runtime, before which all of its memory is pageable.
executor::GuestRuntime* started_guest();
/// Throws RunError if there is none.
executor::GuestRuntime& guest();
/// For tests: puts another in its place, or with null goes back to the program's own.
void replace_guest(executor::GuestRuntime* runtime);

/// The caller's stream on one GPU, for the length of a call.
class CallStream {
 public:
  CallStream(std::size_t gpu, const api::CopyOptions& options);

  executor::GuestStream* operator->() const { return stream_.get(); }
  [[nodiscard]] std::size_t gpu() const { return gpu_; }
  [[nodiscard]] void* native() const { return native_; }
  [[nodiscard]] bool is_capturing() const { return is_capturing_; }

  /// If the caller has a stream on that other GPU, the work comes after what is on it now, and before what comes later.
  void order_with(std::size_t other);
  /// After the call's last work.
  api::Receipt finish();

 private:
  const api::CopyOptions* options_;
  std::size_t gpu_;
  void* native_;
  std::unique_ptr<executor::GuestStream> stream_;
  bool is_capturing_;
  std::vector<std::size_t> others_;
};

}  // namespace xferlab::copies
