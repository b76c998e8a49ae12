#pragma once

// A machine as the laboratory sees it: the executor's platform, with buffers of test data, loads, sensors and a doctor.
// `open_machine` gives this one or a simulated one, and `fabric` says what its parts should reach.

#include "executor/platform.hpp"
#include "model/content.hpp"
#include "model/diagnosis.hpp"

namespace xferlab::machine {

struct Pages {
  std::string text;
  bool strayed = false;      // some are known to be on another NUMA node than was asked for
  bool unconfirmed = false;  // not all are known to be on that node
};

/// The buffers of one round, between guards, which hold test data.
class TestBuffers : public executor::Workspace {
 public:
  [[nodiscard]] Bytes margin() const final { return kGuardBytes; }

  virtual void fill(std::span<const Extent> extents) = 0;
  /// Fills only those whose pages come at their first use, since a page that is first read is not placed as asked.
  virtual void fault_in(std::span<const Extent> /*extents*/) {}
  /// Of the first of them that has any.
  virtual std::optional<ExtentDamage> first_damage(std::span<const Extent* const> extents) = 0;
  /// Empties the caches of the buffers.
  virtual void evict() {}
  /// Where host pages really are, for the report.
  [[nodiscard]] virtual Pages pages() const { return {}; }
};

class Memory {
 public:
  virtual ~Memory() = default;

  virtual std::unique_ptr<TestBuffers> allocate(const Program& program) = 0;
};

/// Background work on one device, which runs until this is destroyed.
class Load {
 public:
  virtual ~Load() = default;
  /// Units of work done so far.
  virtual std::uint64_t progress() = 0;
  /// How often it has been found with nothing to do. Throws RunError if it has failed.
  virtual std::uint64_t gaps() = 0;
};

enum class ThrottleCause : std::uint8_t {
  clock_setting,
  hardware_slowdown,
  power_brake,
  power_cap,
  sync_boost,
  temperature,
  unknown
};

constexpr auto keywords(ThrottleCause /*tag*/) {
  using enum ThrottleCause;
  return std::array{Keyword{clock_setting, "clock setting"},
                    Keyword{hardware_slowdown, "hardware slowdown"},
                    Keyword{power_brake, "power brake"},
                    Keyword{power_cap, "power cap"},
                    Keyword{sync_boost, "sync boost"},
                    Keyword{temperature, "temperature"},
                    Keyword{unknown, "yes"}};
}

inline std::string throttle_text(const std::set<ThrottleCause>& causes, const char* separator) {
  std::string text;
  for (const ThrottleCause cause : causes) text.append(text.empty() ? "" : separator).append(name_of(cause));
  return text;
}

/// What a GPU's management library says now.
struct GpuReading {
  std::optional<std::uint64_t> clock_mhz;
  std::optional<std::uint64_t> memory_clock_mhz;
  std::optional<std::set<ThrottleCause>> throttling;
};

class Sensors {
 public:
  virtual ~Sensors() = default;
  virtual GpuReading read(Device /*gpu*/) { return {}; }
  /// A counter that moves about ten times a second, and takes milliseconds to read.
  virtual std::optional<double> joules(Device /*gpu*/) { return std::nullopt; }
};

class Machine : public executor::Platform {
 public:
  virtual Memory& memory() = 0;
  virtual std::unique_ptr<Load> start_load(LoadKind /*kind*/, Device /*device*/, const Program& /*beside*/) {
    throw Unsupported("this machine cannot run a load");
  }
  virtual Sensors& sensors() {
    static Sensors none;
    return none;
  }

  /// Reads the state of the hardware, and changes nothing. Links that are missing show in the fabric instead.
  virtual Checkup examine() { return {}; }
  /// Keeps the calling thread, which submits and times, on the processors nearest to a GPU.
  virtual executor::ScopedHandle stay_near(Device /*gpu*/) { return nullptr; }
};

}  // namespace xferlab::machine
