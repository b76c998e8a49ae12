#include "api/copies/guest.hpp"

#include <algorithm>
#include <atomic>
#include <mutex>

#include "machine/modules.hpp"
#include "machine/started_runtime.hpp"

namespace xferlab::copies {
namespace {

/// It is never destroyed, since other threads may be copying while the process exits.
std::atomic<executor::GuestRuntime*>& opened_guest() {
  static std::atomic<executor::GuestRuntime*> runtime = nullptr;
  return runtime;
}

}  // namespace

executor::GuestRuntime* started_guest() {
  if (executor::GuestRuntime* runtime = opened_guest()) return runtime;
  const auto vendor = machine::started_runtime();
  if (!vendor) return nullptr;
  static std::mutex mutex;
  const std::scoped_lock lock(mutex);
  if (opened_guest() == nullptr) {
    opened_guest() =
        machine::open_module<executor::GuestRuntime>(machine::runtime_module(*vendor), executor::kOpenGuestRuntime)
            .release();
  }
  return opened_guest();
}

executor::GuestRuntime& guest() {
  executor::GuestRuntime* runtime = started_guest();
  if (runtime == nullptr) throw RunError("an array is on a GPU, but this process has started neither CUDA nor HIP");
  return *runtime;
}

void replace_guest(executor::GuestRuntime* runtime) { opened_guest() = runtime; }

CallStream::CallStream(std::size_t gpu, const api::CopyOptions& options)
    : options_(&options),
      gpu_(gpu),
      native_(options.stream_on ? options.stream_on(static_cast<unsigned>(gpu)) : options.stream),
      stream_(guest().borrow(gpu, native_)),
      is_capturing_(stream_->is_capturing()) {}

void CallStream::order_with(std::size_t other) {
  if (!options_->stream_on || is_capturing_ || std::ranges::count(others_, other) != 0) return;
  others_.push_back(other);
  const auto before = guest().borrow(other, options_->stream_on(static_cast<unsigned>(other)))->record();
  stream_->follow(*before);
}

api::Receipt CallStream::finish() {
  if (is_capturing_ || (!options_->receipt && others_.empty())) return {};
  auto end = stream_->record();
  for (const std::size_t other : others_)
    guest().borrow(other, options_->stream_on(static_cast<unsigned>(other)))->follow(*end);
  if (!options_->receipt) return {};
  return api::Receipt(std::make_shared<const api::Receipt::State>(
      api::Receipt::State{std::move(end), {static_cast<unsigned>(gpu_), native_}}));
}

}  // namespace xferlab::copies
