#include "interop/profiles/nsight.hpp"

#include "interop/profiles/recording.hpp"
#include "model/limits.hpp"

#ifdef XFERLAB_HAS_SQLITE

#include <fmt/format.h>
#include <sqlite3.h>

#include <set>

namespace xferlab::interop::traces {
namespace {

class ExportReader {
 public:
  explicit ExportReader(parser::InputFile& file) : recording_(file.name()) {
    // SQLite must seek, which it cannot do in a pipe or in compressed data.
    const bool in_place = !file.is_compressed() && std::filesystem::is_regular_file(file.name());
    if (!in_place) bytes_ = file.rest(limits::kFileBytes);
    sqlite3* opened = nullptr;
    const std::string path = in_place ? std::filesystem::absolute(file.name()).string() : ":memory:";
    const int status = sqlite3_open_v2(path.c_str(), &opened, SQLITE_OPEN_READONLY, nullptr);
    database_.reset(opened);
    check(status, "its start");
    if (in_place) return;
    const auto size = static_cast<sqlite3_int64>(bytes_.size());
    check(sqlite3_deserialize(opened, "main", reinterpret_cast<unsigned char*>(bytes_.data()), size, size,
                              SQLITE_DESERIALIZE_READONLY),
          "its start");
  }

  Profile read() {
    for_each_row("sqlite_master", "name", "WHERE type = 'table'", [this] { tables_.emplace(text(0)); });
    if (!tables_.contains(kCopies)) {
      recording_.reject(fmt::format(
          "this database has no table {}, so it is not an Nsight Systems export with copies; record with 'nsys profile "
          "--trace=cuda', or with PyTorch's profiler",
          kCopies));
    }
    recording_.cover(Micros(0));
    read_copies();
    read_work();
    read_calls();
    return recording_.finish();
  }

 private:
  static constexpr const char* kCopies = "CUPTI_ACTIVITY_KIND_MEMCPY";
  // CUPTI's numbers for the kinds of copy and of memory.
  enum class CopyKind : std::uint8_t {
    h_to_d = 1,
    d_to_h,
    h_to_a,
    a_to_h,
    a_to_a,
    a_to_d,
    d_to_a,
    d_to_d,
    h_to_h,
    peer,
    migration_to_gpu,
    migration_to_host,
    migration_to_peer
  };
  static constexpr std::int64_t kPageable = 0;
  static constexpr std::int64_t kPinned = 1;
  static constexpr std::int64_t kManaged = 4;
  static constexpr std::int64_t kManagedStatic = 6;

  void check(int status, const std::string& place) const {
    if (status == SQLITE_OK || status == SQLITE_DONE) return;
    recording_.reject(fmt::format("cannot read {}: {}{}", place, sqlite3_errmsg(database_.get()),
                                  status == SQLITE_CORRUPT ? "; the file is corrupt or cut off" : ""));
  }

  template <class Visit>
  void for_each_row(const std::string& table, const std::string& columns, const std::string& rest, const Visit& visit) {
    sqlite3_stmt* prepared = nullptr;
    const std::string query = fmt::format("SELECT {} FROM {} {}", columns, table, rest);
    check(sqlite3_prepare_v2(database_.get(), query.c_str(), -1, &prepared, nullptr), "table " + table);
    statement_.reset(prepared);
    table_ = table;
    int status = SQLITE_OK;
    for (row_ = 1; (status = sqlite3_step(prepared)) == SQLITE_ROW; ++row_) visit();
    check(status, place());
  }

  [[nodiscard]] std::string place() const { return fmt::format("row {} of table {}", row_, table_); }

  [[nodiscard]] std::string_view text(int column) const {
    const unsigned char* value = sqlite3_column_text(statement_.get(), column);
    return value != nullptr ? reinterpret_cast<const char*>(value) : "";
  }

  [[nodiscard]] std::optional<std::int64_t> integer(int column) const {
    const int type = sqlite3_column_type(statement_.get(), column);
    if (type != SQLITE_INTEGER && type != SQLITE_NULL) reject_cell(column);
    return type == SQLITE_NULL ? std::nullopt : std::optional(sqlite3_column_int64(statement_.get(), column));
  }

  [[nodiscard]] std::uint64_t whole(int column, std::uint64_t otherwise = 0) const {
    const auto value = integer(column);
    if (value && *value < 0) reject_cell(column);
    return value ? static_cast<std::uint64_t>(*value) : otherwise;
  }

  [[nodiscard]] Micros time(int column) const {
    const auto nanoseconds = integer(column);
    if (!nanoseconds) reject_cell(column);
    return Micros(static_cast<double>(*nanoseconds) / 1e3);
  }

  [[noreturn]] void reject_cell(int column) const {
    recording_.reject(fmt::format("{} has an impossible '{}'", place(), sqlite3_column_name(statement_.get(), column)));
  }

  /// The low bits of a global id are the thread.
  [[nodiscard]] std::uint64_t process(int column) const {
    return static_cast<std::uint64_t>(integer(column).value_or(0)) >> 24U;
  }

  /// Every table of GPU work starts with these columns.
  static std::string timed(const char* others) {
    return std::string("start, end, deviceId, streamId, globalPid") + others;
  }
  std::uint32_t stream() { return recording_.stream(whole(2), whole(3), process(4)); }
  [[nodiscard]] Micros duration() const {
    if (time(1) < time(0)) reject_cell(1);
    return time(1) - time(0);
  }

  [[nodiscard]] ProfiledMemory memory(int column, bool on_host) const {
    const std::int64_t kind = integer(column).value_or(-1);
    if (kind == kManaged || kind == kManagedStatic) return ProfiledMemory::managed;
    if (!on_host) return ProfiledMemory::device;
    if (kind == kPageable) return ProfiledMemory::pageable;
    return kind == kPinned ? ProfiledMemory::pinned : ProfiledMemory::host;
  }

  void read_copies() {
    std::set<std::string, std::less<>> present;
    for_each_row(fmt::format("pragma_table_info('{}')", kCopies), "name", "", [&] { present.emplace(text(0)); });
    std::string columns = timed(", correlationId, bytes, copyKind, srcKind, dstKind");
    for (const char* newer : {"srcDeviceId", "dstDeviceId", "copyCount"})
      columns += fmt::format(", {}", present.contains(newer) ? newer : "NULL");
    for_each_row(kCopies, columns, "", [this] { take_copy(); });
  }

  void take_copy() {
    using enum CopyKind;
    ProfiledCopy copy{
        .start = time(0), .duration = duration(), .bytes = whole(6), .call = whole(5), .stream = stream()};
    if (copy.bytes > limits::kSize) reject_cell(6);
    recording_.cover(copy.start);
    const auto kind = static_cast<CopyKind>(std::min<std::uint64_t>(whole(7), UINT8_MAX));
    if (kind < h_to_d || kind > peer || (kind == peer && !(integer(10) && integer(11)))) {
      const bool migrates = kind > peer && kind <= migration_to_peer;
      recording_.count_oddity(migrates ? "migrations of managed memory, which are left out" : kUnknownDirection);
      recording_.add_work(copy.stream, copy.start);
      return;
    }
    copy.from = memory(8, kind == h_to_d || kind == h_to_a || kind == h_to_h);
    copy.to = memory(9, kind == d_to_h || kind == a_to_h || kind == h_to_h);
    const bool within_gpus = is_on_gpu(copy.from) && is_on_gpu(copy.to);
    copy.from_gpu = recording_.gpu_number(within_gpus ? whole(10, whole(2)) : whole(2));
    copy.to_gpu = recording_.gpu_number(within_gpus ? whole(11, whole(2)) : whole(2));
    if (whole(12) > 1) recording_.count_oddity("batches that are recorded, and so replayed, as one copy each");
    recording_.add_copy(copy);
  }

  void read_work() {
    const std::string memsets = "CUPTI_ACTIVITY_KIND_MEMSET";
    const std::string kernels = "CUPTI_ACTIVITY_KIND_KERNEL";
    if (tables_.contains(memsets))
      for_each_row(memsets, timed(""), "", [this] { recording_.add_work(stream(), time(0)); });
    if (!tables_.contains(kernels) || !tables_.contains("StringIds")) return;
    for_each_row(kernels, timed(", value"), "LEFT JOIN StringIds ON id = shortName", [this] {
      recording_.add_work(stream(), time(0));
      if (is_collective_kernel(text(5)))
        recording_.add_collective({.start = time(0), .duration = duration(), .stream = stream(), .obstacle = kNoSize});
    });
  }

  void read_calls() {
    const std::string calls = "CUPTI_ACTIVITY_KIND_RUNTIME";
    if (!tables_.contains(calls) || !tables_.contains("StringIds")) return;
    for_each_row(calls, "value, correlationId, globalTid", "LEFT JOIN StringIds ON id = nameId",
                 [this] { recording_.add_call(text(0), whole(1), process(2)); });
  }

  Recording recording_;
  std::string bytes_;  // of a database in memory, which must outlive it
  std::unique_ptr<sqlite3, decltype(&sqlite3_close)> database_{nullptr, sqlite3_close};
  std::unique_ptr<sqlite3_stmt, decltype(&sqlite3_finalize)> statement_{nullptr, sqlite3_finalize};
  std::set<std::string, std::less<>> tables_;
  std::string table_;
  std::size_t row_ = 0;
};

}  // namespace

Profile read_nsight_export(parser::InputFile& file) { return ExportReader(file).read(); }

}  // namespace xferlab::interop::traces

#else

xferlab::Profile xferlab::interop::traces::read_nsight_export(xferlab::parser::InputFile& file) {
  Recording(file.name())
      .reject(
          "this is an SQLite database, and xferlab was built without SQLite; install libsqlite3-dev and build it "
          "again, or record with PyTorch's profiler");
}

#endif
