#include "stand_in/thread_puts.hpp"

#include <atomic>
#include <cstring>
#include <thread>

#include "executor/packets/producer.hpp"
#include "support/namespaces.hpp"

namespace xferlab::testing {
namespace {

/// ThreadSanitizer does not follow bare fences, so the accesses themselves acquire and release.
struct HostAccess {
  static std::atomic_ref<std::uint64_t> word(Address address) {
    return std::atomic_ref(*pointer_to<std::uint64_t>(address));
  }
  static std::uint64_t load(Address address) { return word(address).load(std::memory_order_acquire); }
  static std::uint64_t load_from_system(Address address) { return load(address); }
  static std::uint64_t add(Address address, std::uint64_t value) {
    return word(address).fetch_add(value, std::memory_order_acq_rel);
  }
  static void store(Address address, std::uint64_t value) { word(address).store(value, std::memory_order_release); }
  static void store_for_system(Address address, std::uint64_t value) { store(address, value); }
  static void store_half(Address address, sdma::HalfUnit half) { std::memcpy(pointer_to(address), &half, sizeof half); }
  static void drain() {}
  static void release() {}
  static std::uint64_t ticks() {
    return static_cast<std::uint64_t>(std::chrono::steady_clock::now().time_since_epoch() /
                                      std::chrono::nanoseconds(1));
  }
};

class ThreadKernel final : public PutKernel {
 public:
  explicit ThreadKernel(Allocation words) : words_(std::move(words)) {}

  [[nodiscard]] Address words() const override { return address_of(words_.get()); }
  std::uint64_t read(Address word) override { return HostAccess::load(word); }
  void write(Address word, std::uint64_t value) override { HostAccess::store(word, value); }
  bool idle() override { return running_ == 0; }
  double ticks_per_us() override { return 1000; }

  std::uint32_t load(const PutProgram& program, Scope /*scope*/, std::optional<std::size_t> /*block*/) override {
    program_ = &program;
    return 1;
  }

  void launch(sdma::PutLaunch launch) override {
    launch.steps = program_->steps.data();
    launch.first_steps = program_->first_steps.data();
    threads_.clear();
    running_ = launch.issuers;
    for (std::uint32_t issuer = 0; issuer < launch.issuers; ++issuer)
      threads_.emplace_back([this, launch, issuer] { issue(launch, issuer); });
  }

 private:
  void issue(const sdma::PutLaunch& launch, std::uint32_t issuer) {
    using enum sdma::Advance;
    HostAccess access;
    sdma::Producer<HostAccess> producer(launch, issuer, access);
    for (auto outcome = moved; outcome != finished; outcome = producer.advance()) {
      // Yielding with space reserved lets later issuers get ahead, which is the order that must be put right.
      if (outcome == blocked || outcome == reserved) std::this_thread::yield();
      if (outcome == wants_stores)
        std::memcpy(pointer_to(producer.last_step()->to), pointer_to(producer.last_step()->from),
                    producer.last_step()->bytes);
    }
    --running_;
  }

  Allocation words_;
  const PutProgram* program_ = nullptr;
  std::atomic<std::uint32_t> running_ = 0;
  std::vector<std::jthread> threads_;
};

}  // namespace

std::unique_ptr<PutKernel> ThreadPuts::open(Device device, Bytes word_bytes) {
  Allocation words = uncached_(device, word_bytes);
  std::memset(words.get(), 0, word_bytes);
  return std::make_unique<ThreadKernel>(std::move(words));
}

}  // namespace xferlab::testing
