#include "machine/scratch_file.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <linux/magic.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <optional>

#include "base/environment.hpp"
#include "executor/engines/whole_io.hpp"

namespace xferlab::machine {
namespace {

constexpr Bytes kLeadingHole = ScratchFile::kStart - kGuardBytes;

struct DirectAlignments {
  std::uint32_t memory;
  std::uint32_t offset;
};

/// STATX_DIOALIGN, by its numbers: a package is built with older headers than the kernels that it runs on.
std::optional<DirectAlignments> direct_alignments(int file) {
  constexpr unsigned kMask = 0x2000;
  constexpr std::size_t kPosition = 0x98;
  struct statx status{};
  if (statx(file, "", AT_EMPTY_PATH, kMask, &status) != 0 || (status.stx_mask & kMask) == 0) return std::nullopt;
  DirectAlignments found{};
  std::memcpy(&found, reinterpret_cast<const char*>(&status) + kPosition, sizeof found);
  return found;
}

/// Calls work(position, bytes) for pieces of the extent, with room for each piece's bytes.
template <class Work>
void in_pieces(const Extent& extent, std::vector<std::byte>& room, const Work& work) {
  constexpr Bytes kPiece = 4 * kMiB;
  for (Bytes at = extent.begin; at < extent.end; at += kPiece) {
    const Bytes length = std::min(kPiece, extent.end - at);
    if (room.size() < length) room.resize(length);
    work(at, std::span(room).first(length));
  }
}

/// Folders may share a file system, so each adds to what `needs` holds for its own.
void require_space(const std::string& folder, Bytes bytes, std::map<dev_t, Bytes>& needs) {
  struct stat status{};
  struct statfs space{};
  if (stat(folder.c_str(), &status) != 0 || statfs(folder.c_str(), &space) != 0) throw RunError(last_error());
  if (!S_ISDIR(status.st_mode)) throw RunError("it is not a folder, and xferlab writes only to files that it makes");
  const Bytes need = needs[status.st_dev] += bytes;
  const Bytes available = space.f_bavail * static_cast<Bytes>(space.f_frsize);
  // A file system with no size does not say what it has.
  if (space.f_blocks != 0 && need > available) {
    throw RunError(fmt::format("the buffers need {} ({} bytes), and {} ({} bytes) is free", format_rough_size(need),
                               need, format_rough_size(available), available));
  }
}

std::string folder_of(const Place& place, const Program& program) {
  const std::vector<std::string>& disks = program.options.get<Disks>().folders;
  if (place.device.is_disk()) return disks.at(place.device.index);
  if (!disks.empty()) return disks.front();
  const std::string temporary = environment_variable("TMPDIR").value_or("");
  return temporary.empty() ? "/tmp" : temporary;
}

}  // namespace

ScratchFile::ScratchFile(const std::string& folder, Bytes guarded_bytes) : guarded_bytes_(guarded_bytes) {
  create(folder);
  find_direct_io();
  reserve();
}

int ScratchFile::own(int descriptor) {
  if (descriptor >= 0) descriptors_.emplace_back(nullptr, [descriptor](void* /*nothing*/) { close(descriptor); });
  return descriptor;
}

void ScratchFile::create(const std::string& folder) {
  file_.cached = own(open(folder.c_str(), O_TMPFILE | O_EXCL | O_RDWR | O_CLOEXEC, S_IRUSR | S_IWUSR));
  if (file_.cached < 0 && errno == EOPNOTSUPP) {
    // On NFS and the like a file must have a name, for a moment and while it is empty.
    std::string name = folder + "/.xferlab-XXXXXX";
    file_.cached = own(mkostemp(name.data(), O_CLOEXEC));
    if (file_.cached >= 0 && unlink(name.c_str()) != 0)
      throw RunError(fmt::format("cannot remove {}: {}", name, last_error()));
  }
  if (file_.cached < 0) throw RunError("cannot make a file: " + last_error());
  // Opened anew, since cuFile refuses a descriptor that has O_TMPFILE among its flags.
  file_.direct = own(open(fmt::format("/proc/self/fd/{}", file_.cached).c_str(), O_RDWR | O_DIRECT | O_CLOEXEC));
  if (file_.direct < 0 && (errno == EMFILE || errno == ENFILE)) throw RunError("cannot make a file: " + last_error());
}

void ScratchFile::find_direct_io() {
  struct statfs system{};
  if (fstatfs(file_.cached, &system) != 0) throw RunError(last_error());
  file_.in_memory = system.f_type == TMPFS_MAGIC || static_cast<std::uint32_t>(system.f_type) == RAMFS_MAGIC;
  file_.alignment = 4 * kKiB;
  // Some file systems take O_DIRECT and use the page cache all the same. Since Linux 6.1 they say so.
  bool ignores_direct = file_.in_memory;
  if (const auto direct = direct_alignments(file_.cached)) {
    ignores_direct = ignores_direct || direct->offset == 0;
    file_.alignment = std::max({1U, direct->offset, direct->memory});
  }
  if (ignores_direct) file_.direct = -1;
}

void ScratchFile::reserve() const {
  const Bytes end = kLeadingHole + guarded_bytes_;
  // Going past this limit would end the process with a signal.
  if (rlimit limit{}; getrlimit(RLIMIT_FSIZE, &limit) == 0 && end > limit.rlim_cur) {
    throw RunError(fmt::format("a file of {} is over this process's limit of {} (ulimit -f)", format_rough_size(end),
                               format_rough_size(limit.rlim_cur)));
  }
  if (fallocate(file_.cached, 0, kLeadingHole, static_cast<off_t>(guarded_bytes_)) == 0) return;
  if (errno != EOPNOTSUPP || ftruncate(file_.cached, static_cast<off_t>(end)) != 0)
    throw RunError(fmt::format("cannot reserve {}: {}", format_rough_size(guarded_bytes_), last_error()));
}

executor::Allocation ScratchFile::map() const {
  // A mapping starts on a page, and those may be larger than a guard.
  const Bytes lead = kLeadingHole % static_cast<Bytes>(sysconf(_SC_PAGESIZE));
  const Bytes bytes = lead + guarded_bytes_;
  void* start = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_POPULATE, file_.cached,
                     static_cast<off_t>(kLeadingHole - lead));
  if (start == MAP_FAILED) throw RunError("cannot map its file: " + last_error());
  return {static_cast<std::byte*>(start) + lead, [start, bytes](std::byte* /*buffer*/) { munmap(start, bytes); }};
}

void ScratchFile::evict_mapping(std::byte* start) const {
  const Bytes lead = executor::address_of(start) % static_cast<Bytes>(sysconf(_SC_PAGESIZE));
  madvise(start - lead, lead + guarded_bytes_, MADV_DONTNEED);  // pages that are mapped would stay
  evict();
}

void ScratchFile::fill(PlacedExtents extents) const {
  std::vector<std::byte> room;
  for (const PlacedExtent& one : extents) {
    const Extent* extent = one.extent;
    const Recipe recipe = extent->recipe();
    in_pieces(*extent, room, [&](Bytes position, std::span<std::byte> bytes) {
      if (extent->pitch != 0) executor::read_whole(file_.cached, kLeadingHole + position, bytes);  // to keep the gaps
      render(recipe, position, bytes);
      executor::write_whole(file_.cached, kLeadingHole + position, bytes);
    });
  }
  evict();
}

std::optional<ExtentDamage> ScratchFile::first_damage(PlacedExtents extents) const {
  evict();
  std::vector<std::byte> room;
  std::optional<ExtentDamage> first;
  for (const PlacedExtent& one : extents) {
    const Recipe recipe = one.extent->recipe();
    in_pieces(*one.extent, room, [&](Bytes position, std::span<std::byte> bytes) {
      executor::read_whole(file_.cached, kLeadingHole + position, bytes);
      if (const auto damage = inspect(recipe, position, bytes)) keep_first(first, ExtentDamage{one.number, *damage});
    });
    if (first) break;
  }
  evict();
  return first;
}

void ScratchFile::evict() const {
  executor::flush_whole(file_.cached);  // pages that are dirty would stay
  posix_fadvise(file_.cached, 0, 0, POSIX_FADV_DONTNEED);
}

std::map<BufferId, ScratchFile> make_scratch_files(const Program& program) {
  const auto for_each_in_a_file = [&program](const auto& work) {
    for (BufferId id = 0; id < program.buffers().size(); ++id) {
      const Buffer& buffer = program.buffers()[id];
      const Device device = buffer.place.device;
      if ((!device.is_disk() && buffer.place.backing != Backing::file) || !program.is_here(device)) continue;
      const std::string folder = folder_of(buffer.place, program);
      try {
        work(id, folder, buffer.guarded_bytes());
      } catch (const RunError& error) {
        throw RunError(fmt::format("cannot use {} ({}): {}", to_string(buffer.place), folder, error.what()));
      }
    }
  };
  std::map<dev_t, Bytes> needs;
  for_each_in_a_file(
      [&needs](BufferId /*id*/, const std::string& folder, Bytes bytes) { require_space(folder, bytes, needs); });
  std::map<BufferId, ScratchFile> files;
  for_each_in_a_file(
      [&files](BufferId id, const std::string& folder, Bytes bytes) { files.try_emplace(id, folder, bytes); });
  return files;
}

}  // namespace xferlab::machine
