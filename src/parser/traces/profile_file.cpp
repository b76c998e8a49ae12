#include "parser/traces/profile_file.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <boost/crc.hpp>

#include "model/text.hpp"
#include "parser/traces/nsight.hpp"
#include "parser/traces/pytorch.hpp"
#include "parser/traces/recording.hpp"

namespace xferlab::traces {
namespace {

/// Why a profiler's file cannot be replayed, and what to do; nothing if it is no such file.
std::optional<std::string> refusal_of(const std::string& name, std::string_view head) {
  const std::string to_sqlite = "'nsys export --type sqlite REPORT.nsys-rep' writes one that can be replayed";
  const std::string to_pytorch =
      "record the program with PyTorch's profiler instead, and give the file that export_chrome_trace writes";
  const std::string lower = lower_case(name);
  if (lower.ends_with(".nsys-rep") || lower.ends_with(".qdrep") || head.starts_with("NVIDIA Tegra Profiler Report"))
    return "only Nsight Systems can read the sizes in its own report format; " + to_sqlite;
  head = head.substr(0, 4 * kKiB);
  if (trim(head).starts_with('{') && mentions(head, "\"rocprofiler-sdk-tool\""))
    return "rocprofv3's JSON cannot be replayed; " + to_pytorch;
  for (const std::string_view line : split(head, '\n')) {
    const std::string header = lower_case(line.substr(0, line.find_first_of("#:")));
    if (mentions(header, "start_timestamp") && mentions(header, "end_timestamp"))
      return "rocprofv3's CSV has no sizes, so its copies cannot be replayed; " + to_pytorch;
    if (mentions(header, "start (") && mentions(header, "duration (") && mentions(header, "corrid"))
      return "Nsight Systems' CSV rounds its sizes, so that small copies have none; " + to_sqlite;
  }
  return std::nullopt;
}

void reject_sizeless(const std::string& name, std::string_view head) {
  if (const auto refusal = refusal_of(name, head)) Recording(name).reject(*refusal);
}

/// Equal for files that replay alike, on any machine.
std::uint32_t checksum_of(const Profile& profile) {
  boost::crc_32_type checksum;
  const auto add = [&checksum](const auto&... values) { (checksum.process_bytes(&values, sizeof values), ...); };
  for (const auto& stream : profile.streams) add(stream.gpu, stream.number);
  for (const auto& copy : profile.copies)
    add(copy.start, copy.bytes, copy.stream, copy.from_gpu, copy.to_gpu, copy.from, copy.to);
  for (const auto& one : profile.collectives) add(one.start, one.size, one.stream, one.pattern, one.dtype, one.ranks);
  return checksum.checksum();
}

Source source_of(const std::string& name, std::string_view format, Profile profile) {
  ProfileTally copies;
  for (const auto& copy : profile.copies) copies.add(copy.bytes, copy.duration);
  std::string text = fmt::format("profile: {}\ncopies: {}\nbytes: {}\ncollectives: {}\nchecksum: {:08x}\n", format,
                                 copies.count, copies.bytes, profile.collectives.size(), checksum_of(profile));
  return std::make_shared<const SourceText>(
      SourceText{name, std::move(text), std::make_shared<const Profile>(std::move(profile))});
}

}  // namespace

bool is_profile(const InputFile& file) {
  return is_sqlite(file.head()) || is_pytorch_trace(file.head()) || refusal_of(file.name(), file.head());
}

Source read_profile(InputFile& file) {
  if (is_sqlite(file.head())) return source_of(file.name(), "Nsight Systems", read_nsight_export(file));
  if (!is_pytorch_trace(file.head())) reject_sizeless(file.name(), file.head());
  return source_of(file.name(), "PyTorch", read_pytorch_trace(file.name(), [&file] { return file.next(); }));
}

Source with_profile_read(const Source& source) {
  std::string_view rest = source->text;
  if (source->profile) return source;
  if (is_pytorch_trace(rest))
    return source_of(source->name, "PyTorch",
                     read_pytorch_trace(source->name, [&rest] { return std::exchange(rest, {}); }));
  reject_sizeless(source->name, rest);
  return source;
}

}  // namespace xferlab::traces
