#include "interop/profiles/profile_file.hpp"

#include <fmt/format.h>
#include <zlib.h>

#include <utility>

#include "interop/profiles/nsight.hpp"
#include "interop/profiles/pytorch.hpp"

namespace xferlab::interop::traces {
namespace {

/// Equal for files that replay alike, on any machine.
std::uint32_t checksum_of(const Profile& profile) {
  uLong checksum = 0;
  const auto add = [&checksum](const auto&... values) {
    ((checksum = crc32_z(checksum, reinterpret_cast<const Bytef*>(&values), sizeof values)), ...);
  };
  for (const auto& stream : profile.streams) add(stream.gpu, stream.number);
  for (const auto& copy : profile.copies)
    add(copy.start, copy.bytes, copy.stream, copy.from_gpu, copy.to_gpu, copy.from, copy.to);
  for (const auto& one : profile.collectives) add(one.start, one.size, one.stream, one.pattern, one.dtype, one.ranks);
  return static_cast<std::uint32_t>(checksum);
}

parser::Source source_of(const std::string& name, std::string_view format, Profile profile) {
  ProfileTally copies;
  for (const auto& copy : profile.copies) copies.add(copy.bytes, copy.duration);
  std::string text = fmt::format("profile: {}\ncopies: {}\nbytes: {}\ncollectives: {}\nchecksum: {:08x}\n", format,
                                 copies.count, copies.bytes, profile.collectives.size(), checksum_of(profile));
  return std::make_shared<const SourceText>(
      SourceText{name, std::move(text), std::make_shared<const Profile>(std::move(profile))});
}

}  // namespace

bool is_profile(const parser::InputFile& file) { return is_sqlite(file.head()) || is_pytorch_trace(file.head()); }

parser::Source read_profile(parser::InputFile& file) {
  if (is_sqlite(file.head())) return source_of(file.name(), "Nsight Systems", read_nsight_export(file));
  return source_of(file.name(), "PyTorch", read_pytorch_trace(file.name(), [&file] { return file.next(); }));
}

parser::Source with_profile_read(const parser::Source& source) {
  std::string_view rest = source->text;
  if (source->profile || !is_pytorch_trace(rest)) return source;
  return source_of(source->name, "PyTorch",
                   read_pytorch_trace(source->name, [&rest] { return std::exchange(rest, {}); }));
}

}  // namespace xferlab::interop::traces
