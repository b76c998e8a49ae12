#pragma once

#include <algorithm>
#include <compare>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <tuple>
#include <vector>

#include "base/keywords.hpp"

namespace xferlab {

enum class DeviceKind : std::uint8_t { host, gpu, disk };

constexpr auto keywords(DeviceKind /*tag*/) {
  return std::array{Keyword{DeviceKind::host, "host"}, Keyword{DeviceKind::gpu, "gpu"},
                    Keyword{DeviceKind::disk, "disk"}};
}

/// A NUMA node, a GPU or a disk. A disk only holds buffers, and a test names it, so no topology has one.
struct Device {
  DeviceKind kind = DeviceKind::host;
  std::size_t index = 0;
  std::optional<std::size_t> node = std::nullopt;  // in a plan, set exactly if the job has several

  [[nodiscard]] bool is_gpu() const { return kind == DeviceKind::gpu; }
  [[nodiscard]] bool is_host() const { return kind == DeviceKind::host; }
  [[nodiscard]] bool is_disk() const { return kind == DeviceKind::disk; }
  /// As its own node knows it.
  [[nodiscard]] Device local() const { return {kind, index}; }

  bool operator==(const Device&) const = default;
  auto operator<=>(const Device& other) const {
    return std::tie(node, kind, index) <=> std::tie(other.node, other.kind, other.index);
  }
};

constexpr Device gpu(std::size_t index) { return {DeviceKind::gpu, index}; }
constexpr Device host(std::size_t index) { return {DeviceKind::host, index}; }

/// The folders of disk0, disk1 and so on, on every node. They travel with the options of the engines that reach them.
struct Disks {
  std::vector<std::string> folders;
};

enum class MemoryKind : std::uint8_t { standard, pinned, pageable, coherent, noncoherent, uncached, fine, managed };

/// The name of pageable memory that is backed by a file.
inline constexpr const char* kMappedWord = "mapped";

constexpr auto keywords(MemoryKind /*tag*/) {
  using enum MemoryKind;
  return std::array{Keyword{standard, "default"},  Keyword{pinned, "pinned"},           Keyword{pageable, "pageable"},
                    Keyword{coherent, "coherent"}, Keyword{noncoherent, "noncoherent"}, Keyword{uncached, "uncached"},
                    Keyword{fine, "fine"},         Keyword{fine, "fine-grained"},       Keyword{managed, "managed"},
                    Keyword{pageable, kMappedWord}};
}

/// What lies behind pageable memory. It makes no difference to an engine.
enum class Backing : std::uint8_t { anonymous, file };

/// Where a buffer lives.
struct Place {
  Device device;
  MemoryKind memory = MemoryKind::standard;
  std::optional<std::size_t> nic = std::nullopt;  // reached through this NIC; the planner makes `device` its host
  Backing backing = Backing::anonymous;

  /// The same device or NIC, whatever the kind of memory.
  [[nodiscard]] Place any_memory() const { return {device, MemoryKind::standard, nic}; }
  /// As results name it. They give a NIC, and not the host that it is near.
  [[nodiscard]] Place as_named() const {
    return nic ? Place{{DeviceKind::host, 0, device.node}, memory, nic, backing} : *this;
  }

  auto operator<=>(const Place&) const = default;
};

/// A list whose copies share it, since every case of a sweep has one that may be thousands long.
class PlaceList {
 public:
  PlaceList() = default;
  explicit PlaceList(std::vector<Place> places)
      : places_(std::make_shared<const std::vector<Place>>(std::move(places))) {}

  [[nodiscard]] std::span<const Place> all() const { return places_ ? std::span(*places_) : std::span<const Place>(); }
  [[nodiscard]] std::size_t size() const { return all().size(); }
  [[nodiscard]] bool empty() const { return all().empty(); }
  const Place& operator[](std::size_t rank) const { return all()[rank]; }
  bool operator==(const PlaceList& other) const { return std::ranges::equal(all(), other.all()); }

 private:
  std::shared_ptr<const std::vector<Place>> places_;
};

bool kind_exists_on(MemoryKind memory, DeviceKind device);

std::string to_string(Device device);
std::string to_string(const Place& place);
/// "gpu0+gpu1", or "none".
std::string join_places(std::span<const Place> places);
std::string node_name(std::size_t node);
/// "node3/", or nothing.
std::string node_prefix(std::optional<std::size_t> node);
std::string nic_name(std::size_t nic, std::optional<std::size_t> node = std::nullopt);

/// "node0..127/gpu0..7", if there are too many places to list and they are exactly such a block.
std::optional<std::string> as_range(std::span<const Place> places);

}  // namespace xferlab
