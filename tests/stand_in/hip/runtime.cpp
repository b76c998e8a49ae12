#include "stand_in/hip/runtime.hpp"
#include "base/text.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>
#include <utility>

namespace xferlab::stand_in {

Hip*& Hip::instance() {
  static Hip* own =
      nullptr;  // NOLINT(cppcoreguidelines-avoid-non-const-global-variables): a C interface has no other way to it
  return own;
}

int& Hip::current() {
  thread_local int device = 0;
  return device;
}

hipError_t& Hip::last_error() {
  thread_local hipError_t error = hipSuccess;
  return error;
}

Hip::Hip()
    : worker_([this](const std::stop_token& stop) {
        for (; !stop.stop_requested(); std::this_thread::sleep_for(std::chrono::microseconds(20))) {
          const std::scoped_lock lock(mutex);
          for (const auto& [handle, stream] : streams) {
            while (!stream->capturing && !stream->work.empty() && stream->work.front()()) stream->work.pop_front();
          }
        }
      }) {
  instance() = this;
  current() = 0;
}

Hip::~Hip() { instance() = nullptr; }

int Hip::owner_of(const void* pointer) const {
  const auto* byte = static_cast<const std::byte*>(pointer);
  auto found = allocations.upper_bound(byte);
  if (found == allocations.begin()) return kHost;
  const auto& [bytes, owner] = (--found)->second;
  return byte < bytes.data() + bytes.size() ? owner : kHost;
}

bool Hip::reaches(int gpu, Address first, Bytes bytes) const {
  auto found = allocations.upper_bound(pointer_to(first));
  if (found == allocations.begin()) return false;
  const auto& [memory, owner] = (--found)->second;
  return first + bytes <= address_of(memory.data()) + memory.size() &&
         (owner == kHost || owner == gpu || enabled.contains({gpu, owner}));
}

bool Hip::may_launch(hipStream_t stream, std::initializer_list<const void*> pointers) {
  const std::scoped_lock lock(mutex);
  if (stream != nullptr && stream->device != current()) last_error() = hipErrorInvalidHandle;
  for (const void* pointer : pointers) {
    const int owner = owner_of(pointer);
    if (owner != kHost && owner != current() && !enabled.contains({current(), owner}))
      last_error() = hipErrorIllegalAddress;
  }
  return last_error() == hipSuccess;
}

}  // namespace xferlab::stand_in

namespace {

using xferlab::stand_in::Hip;

/// Stores the answer.
template <class T>
hipError_t give(T* out, const std::type_identity_t<T>& value) {
  *out = value;
  return hipSuccess;
}

/// The GPU behind each ordinal.
std::vector<int> visible() {
  const char* listed = std::getenv("HIP_VISIBLE_DEVICES");  // NOLINT(concurrency-mt-unsafe)
  std::vector<int> gpus;
  for (const auto word : xferlab::split(listed != nullptr ? listed : "0,1,2,3", ','))
    gpus.push_back(static_cast<int>(xferlab::to_unsigned(word).value_or(0)));
  return gpus;
}

hipError_t allocate(void** out, std::size_t bytes, int owner) {
  const std::scoped_lock lock(Hip::only().mutex);
  Hip::only().allocating_gpus.insert(Hip::current());
  if (Hip::current() == Hip::only().failed_gpu) return hipErrorECCNotCorrectable;
  std::vector<std::byte> memory(bytes);
  *out = memory.data();
  Hip::only().allocations.try_emplace(static_cast<std::byte*>(*out), std::move(memory), owner);
  return hipSuccess;
}

hipError_t enqueue(hipStream_t stream, std::function<bool()> work) {
  const std::scoped_lock lock(Hip::only().mutex);
  if (!Hip::only().streams.contains(stream)) return hipErrorInvalidHandle;
  stream->work.push_back(std::move(work));
  return hipSuccess;
}

std::atomic_ref<std::uint32_t> word_at(void* pointer) { return std::atomic_ref(*static_cast<std::uint32_t*>(pointer)); }

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): they differ between HIP's versions
hipError_t hipGetLastError() { return std::exchange(Hip::last_error(), hipSuccess); }
const char* hipGetErrorString(hipError_t error) {
  return error == hipErrorECCNotCorrectable ? "uncorrectable ECC error" : "refused by the stand-in";
}
hipError_t hipDriverGetVersion(int* version) { return give(version, HIP_VERSION); }
hipError_t hipRuntimeGetVersion(int* version) { return give(version, HIP_VERSION); }
hipError_t hipGetDeviceCount(int* count) { return give(count, static_cast<int>(visible().size())); }
hipError_t hipGetDevice(int* device) { return give(device, Hip::current()); }
hipError_t hipSetDevice(int device) {
  return std::cmp_less(device, visible().size()) ? give(&Hip::current(), device) : hipErrorInvalidDevice;
}

hipError_t hipGetDeviceProperties(hipDeviceProp_t* properties, int /*device*/) {
  std::ranges::copy("stand-in", std::begin(properties->name));
  std::ranges::copy("gfx942:xnack-", std::begin(properties->gcnArchName));
  properties->multiProcessorCount = 4;
  return give(&properties->warpSize, 64);
}

hipError_t hipDeviceGetPCIBusId(char* text, int room, int device) {
  fmt::format_to_n(text, static_cast<std::size_t>(room), "0000:{:02x}:00.0",
                   visible().at(static_cast<std::size_t>(device)) + 1);
  return hipSuccess;
}

hipError_t hipMemGetInfo(size_t* free, size_t* total) {
  return Hip::current() == Hip::only().failed_gpu ? hipErrorECCNotCorrectable : give(free, *total = xferlab::kGiB);
}

hipError_t hipDeviceGetAttribute(int* value, hipDeviceAttribute_t /*attribute*/, int /*device*/) {
  return give(value, 1);
}
hipError_t hipOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, const void* /*kernel*/, int /*threads*/,
                                                        size_t /*shared*/) {
  return give(blocks, 2);
}
hipError_t hipDeviceCanAccessPeer(int* can, int /*device*/, int /*peer*/) {
  return give(can, Hip::only().has_peer_access ? 1 : 0);
}
hipError_t hipExtGetLinkTypeAndHopCount(int /*device*/, int /*peer*/, uint32_t* type, uint32_t* hops) {
  return give(type, 3 + (*hops = 1));
}

hipError_t hipDeviceEnablePeerAccess(int peer, unsigned /*flags*/) {
  const std::scoped_lock lock(Hip::only().mutex);
  if (!Hip::only().has_peer_access || peer == Hip::current()) return hipErrorInvalidDevice;
  return Hip::only().enabled.emplace(Hip::current(), peer).second
             ? hipSuccess
             : Hip::last_error() = hipErrorPeerAccessAlreadyEnabled;
}

hipError_t hipMalloc(void** out, size_t bytes) { return allocate(out, bytes, Hip::current()); }
hipError_t hipMallocManaged(void** out, size_t bytes, unsigned /*flags*/) { return allocate(out, bytes, Hip::kHost); }
hipError_t hipExtMallocWithFlags(void** out, size_t bytes, unsigned /*flags*/) { return hipMalloc(out, bytes); }

hipError_t hipHostMalloc(void** out, size_t bytes, unsigned flags) {
  const std::scoped_lock lock(Hip::only().mutex);
  Hip::only().pinned_bytes += bytes;
  return Hip::only().forbids_numa_flag && (flags & hipHostMallocNumaUser) != 0 ? hipErrorOutOfMemory
                                                                               : allocate(out, bytes, Hip::kHost);
}

hipError_t hipFree(void* pointer) {
  const std::scoped_lock lock(Hip::only().mutex);
  return Hip::only().allocations.erase(static_cast<std::byte*>(pointer)) == 1 ? hipSuccess : hipErrorInvalidValue;
}
hipError_t hipHostFree(void* pointer) { return hipFree(pointer); }

hipError_t hipMemcpy(void* to, const void* from, size_t bytes, hipMemcpyKind /*kind*/) {
  std::memcpy(to, from, bytes);
  return hipSuccess;
}

hipError_t hipMemset(void* to, int value, size_t bytes) {
  std::memset(to, value, bytes);
  return hipSuccess;
}

/// As the runtime does, it goes through the host unless peer access is enabled.
hipError_t hipMemcpyAsync(void* to, const void* from, size_t bytes, hipMemcpyKind kind, hipStream_t stream) {
  return enqueue(stream, [=, &hip = Hip::only()] {
    const std::pair ends(hip.owner_of(from), hip.owner_of(to));
    if (hip.hold_release != nullptr && word_at(hip.hold_release) == 0 &&
        (hip.held_copies == Hip::Held::all || ends.first == ends.second))
      return false;
    if (std::min(ends.first, ends.second) != Hip::kHost && ends.first != ends.second) {
      const std::pair use(stream->device, stream->device == ends.first ? ends.second : ends.first);
      if (hip.enabled.contains(use) && (stream->device == ends.first || stream->device == ends.second)) {
        hip.direct_copies.insert(use);
      } else {
        ++hip.staged_copies;
      }
    }
    return hipMemcpy(to, from, bytes, kind) == hipSuccess;
  });
}

hipError_t hipMemcpy2DAsync(void* to, size_t to_pitch, const void* from, size_t from_pitch, size_t width, size_t rows,
                            hipMemcpyKind kind, hipStream_t stream) {
  hipError_t status = width <= std::min(to_pitch, from_pitch) ? hipSuccess : hipErrorInvalidPitchValue;
  for (std::size_t row = 0; row < rows && status == hipSuccess; ++row) {
    status = hipMemcpyAsync(static_cast<std::byte*>(to) + row * to_pitch,
                            static_cast<const std::byte*>(from) + row * from_pitch, width, kind, stream);
  }
  return status;
}

hipError_t hipMemcpy3DAsync(const hipMemcpy3DParms* call, hipStream_t stream) {
  const hipPitchedPtr& to = call->dstPtr;
  const hipPitchedPtr& from = call->srcPtr;
  const hipExtent& extent = call->extent;
  hipError_t status = extent.height <= std::min(to.ysize, from.ysize) ? hipSuccess : hipErrorInvalidValue;
  for (std::size_t plane = 0; plane < extent.depth && status == hipSuccess; ++plane) {
    status = hipMemcpy2DAsync(static_cast<std::byte*>(to.ptr) + plane * to.pitch * to.ysize, to.pitch,
                              static_cast<std::byte*>(from.ptr) + plane * from.pitch * from.ysize, from.pitch,
                              extent.width, extent.height, call->kind, stream);
  }
  return status;
}

#if HIP_VERSION >= 70100000
// NOLINTBEGIN(readability-non-const-parameter): HIP declares them so
hipError_t hipMemcpyBatchAsync(void** to, void** from, size_t* bytes, size_t count, hipMemcpyAttributes* /*attributes*/,
                               size_t* /*firsts*/, size_t /*attribute_count*/, size_t* failed, hipStream_t stream) {
  for (std::size_t i = 0; i < count; ++i) {
    if (const hipError_t error = hipMemcpyAsync(to[i], from[i], bytes[i], hipMemcpyDefault, stream);
        error != hipSuccess) {
      *failed = i;
      return error;
    }
  }
  return hipSuccess;
}
// NOLINTEND(readability-non-const-parameter)
#endif

hipError_t hipStreamCreateWithFlags(hipStream_t* out, unsigned /*flags*/) {
  const std::scoped_lock lock(Hip::only().mutex);
  auto stream = std::make_unique<ihipStream_t>(ihipStream_t{Hip::current(), {}});
  *out = stream.get();
  Hip::only().streams[*out] = std::move(stream);
  return hipSuccess;
}

hipError_t hipStreamDestroy(hipStream_t stream) {
  const std::scoped_lock lock(Hip::only().mutex);
  return Hip::only().streams.erase(stream) == 1 ? hipSuccess : hipErrorInvalidHandle;
}

hipError_t hipStreamQuery(hipStream_t stream) {
  const std::scoped_lock lock(Hip::only().mutex);
  return stream->work.empty() ? hipSuccess : Hip::last_error() = hipErrorNotReady;
}

/// The null stream's work is done at once.
hipError_t hipStreamSynchronize(hipStream_t stream) {
  while (stream != nullptr && hipStreamQuery(stream) != hipSuccess) std::this_thread::yield();
  Hip::last_error() = hipSuccess;
  return hipSuccess;
}

hipError_t hipStreamIsCapturing(hipStream_t stream, hipStreamCaptureStatus* status) {
  const std::scoped_lock lock(Hip::only().mutex);
  return give(status, stream->capturing ? hipStreamCaptureStatusActive : hipStreamCaptureStatusNone);
}

#if HIP_VERSION >= 50300000
hipError_t hipThreadExchangeStreamCaptureMode(hipStreamCaptureMode* /*mode*/) { return hipSuccess; }
#endif

hipError_t hipStreamAddCallback(hipStream_t stream, hipStreamCallback_t call, void* argument, unsigned /*flags*/) {
  return enqueue(stream, [=] {
    call(stream, hipSuccess, argument);
    return true;
  });
}

/// As HIP 5 answers.
hipError_t hipPointerGetAttributes(hipPointerAttribute_t* attributes, const void* pointer) {
  const std::scoped_lock lock(Hip::only().mutex);
  const int owner = Hip::only().owner_of(pointer);
  if (!Hip::only().reaches(owner, xferlab::address_of(pointer), 1)) return Hip::last_error() = hipErrorInvalidValue;
#if HIP_VERSION_MAJOR >= 6
  attributes->type = owner == Hip::kHost ? hipMemoryTypeHost : hipMemoryTypeDevice;
#else
  attributes->memoryType = owner == Hip::kHost ? hipMemoryTypeHost : hipMemoryTypeDevice;
#endif
  attributes->device = std::max(0, owner);
  return give(&attributes->devicePointer, xferlab::pointer_to(xferlab::address_of(pointer)));
}

hipError_t hipStreamWaitValue32(hipStream_t stream, void* word, uint32_t value, unsigned /*flags*/, uint32_t /*mask*/) {
  return enqueue(stream, [=] { return word_at(word) >= value; });
}

hipError_t hipStreamWriteValue32(hipStream_t stream, void* word, uint32_t value, unsigned /*flags*/) {
  return enqueue(stream, [=] { return (word_at(word) = value) == value; });
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
