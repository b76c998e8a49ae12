#include "interop/profiles/pytorch.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <utility>

#include "base/text.hpp"
#include "interop/profiles/recording.hpp"
#include "interop/profiles/trace_events.hpp"
#include "model/limits.hpp"

namespace xferlab::interop::traces {
namespace {

/// Nothing if the event lacks it.
std::optional<std::uint64_t> checked_whole(const TraceEvent& event, Member member, std::string_view name) {
  const auto value = event.whole(member);
  if (!value && event.has(member)) throw BadEvent(fmt::format("has a '{}' that is not a whole number", name));
  return value;
}

Bytes recorded_bytes(const TraceEvent& event) {
  const Bytes bytes = checked_whole(event, Member::bytes, "bytes").value_or(0);
  if (bytes > limits::kSize) throw BadEvent(fmt::format("is over the size limit of {}", format_size(limits::kSize)));
  return bytes;
}

std::pair<Micros, Micros> start_and_duration(const TraceEvent& event) {
  const auto start = event.number(Member::start);
  const auto duration = event.number(Member::duration);
  if (!start) throw BadEvent("has no time in 'ts'");
  if (!duration || *duration < 0) throw BadEvent("has no time in 'dur'");
  return {Micros(*start), Micros(*duration)};
}

/// The two letters of "Memcpy HtoD (...)", or of ROCm 5's "CopyHostToDevice".
std::optional<std::pair<char, char>> direction_letters(std::string_view name) {
  constexpr std::string_view kLetters = "HDAP";
  std::pair<char, char> letters;
  if (const auto to = name.find("To");
      name.starts_with("Copy") && to != std::string_view::npos && to + 2 < name.size()) {
    letters = {name[4], name[to + 2]};
  } else if (name.starts_with("Memcpy ") && name.size() >= 11 && name.substr(8, 2) == "to") {
    letters = {name[7], name[10]};
  }
  const bool known = mentions(kLetters, {&letters.first, 1}) && mentions(kLetters, {&letters.second, 1});
  return known ? std::optional(letters) : std::nullopt;
}

ProfiledMemory memory_named(char letter, std::string_view words) {
  if (mentions(words, "Managed")) return ProfiledMemory::managed;
  if (letter != 'H') return ProfiledMemory::device;
  if (mentions(words, "Pageable")) return ProfiledMemory::pageable;
  return mentions(words, "Pinned") ? ProfiledMemory::pinned : ProfiledMemory::host;
}

/// 0 if the type is unknown.
Bytes width_of(std::string_view dtype) {
  static constexpr auto kWidths = std::to_array<std::pair<std::string_view, Bytes>>({{"Float", 4},
                                                                                     {"Half", 2},
                                                                                     {"BFloat16", 2},
                                                                                     {"Double", 8},
                                                                                     {"Byte", 1},
                                                                                     {"Char", 1},
                                                                                     {"Bool", 1},
                                                                                     {"Short", 2},
                                                                                     {"Int", 4},
                                                                                     {"Long", 8},
                                                                                     {"UInt16", 2},
                                                                                     {"UInt32", 4},
                                                                                     {"UInt64", 8},
                                                                                     {"ComplexFloat", 8},
                                                                                     {"ComplexDouble", 16}});
  for (const auto& [name, width] : kWidths) {
    if (name == dtype) return width;
  }
  return dtype.starts_with("Float8") ? 1 : 0;
}

/// Of names such as "allreduce_coalesced" and "_allgather_base".
Pattern pattern_named(std::string_view name) {
  using enum Pattern;
  static constexpr auto kStems = std::to_array<std::pair<std::string_view, Pattern>>({{"allreduce", all_reduce},
                                                                                      {"reducescatter", reduce_scatter},
                                                                                      {"allgather", all_gather},
                                                                                      {"alltoall", all_to_all},
                                                                                      {"broadcast", broadcast},
                                                                                      {"reduce", reduce},
                                                                                      {"gather", gather},
                                                                                      {"scatter", scatter}});
  std::string plain = lower_case(name);
  std::erase(plain, '_');
  for (const auto& [stem, pattern] : kStems) {
    if (plain.starts_with(stem)) return mentions(plain, "barrier") ? none : pattern;
  }
  return none;
}

/// Of a list in a string, such as "[4, 4, 4]". PyTorch shortens a long one with "...", which counts as uneven.
bool is_even_split(std::string_view list) {
  if (list.size() <= 2) return true;
  std::set<std::string_view> shares;
  for (const auto share : split(list.substr(1, list.size() - 2), ',')) shares.insert(trim(share));
  return shares.size() == 1;
}

/// All but its time and its stream.
ProfiledCollective described_collective(const TraceEvent& event) {
  using enum Pattern;
  ProfiledCollective made;
  const std::string_view dtype = event.text(Member::dtype);
  const Pattern pattern = made.pattern = pattern_named(event.text(Member::collective));
  made.ranks = std::min<std::uint64_t>(event.whole(Member::group_size).value_or(0), limits::kRanks + 1);
  // Every rank knows its own share, and only the root the whole.
  const bool gives_share = pattern == gather || pattern == scatter;
  const bool by_output = pattern == all_gather || pattern == scatter;
  const Bytes unit = width_of(dtype) * (gives_share ? made.ranks : 1);
  const std::uint64_t elements = event.whole(by_output ? Member::elements_out : Member::elements_in).value_or(0);
  made.size = unit != 0 && elements <= limits::kSize / unit ? elements * unit : 0;
  if (is_reduction(pattern) && dtype == "Half") made.dtype = ElementType::f16;
  if (is_reduction(pattern) && dtype == "BFloat16") made.dtype = ElementType::bf16;

  if (event.has(Member::collective) && pattern == none) {
    made.obstacle = "they are sends, receives or others that have no pattern";
  } else if (made.size == 0 || made.ranks == 0) {
    made.obstacle = kNoSize;
  } else if (made.ranks == 1 || made.ranks > limits::kRanks) {
    made.obstacle = "their group has one rank, or more than the limit";
  } else if (is_reduction(pattern) && dtype != "Float" && made.dtype == ElementType::f32) {
    made.obstacle = "they add other elements than f32, f16 or bf16";
  } else if (pattern == all_reduce && elements < made.ranks) {
    made.obstacle = "they have fewer elements than ranks";
  } else if (!is_even_split(event.text(Member::split_in)) || !is_even_split(event.text(Member::split_out))) {
    made.obstacle = "their shares are uneven, and one rank's trace has only its own";
  }
  return made;
}

class TraceReader {
 public:
  explicit TraceReader(const std::string& name) : recording_(name) {}

  void take(const TraceEvent& event) {
    if (event.text(Member::phase) != "X") return;
    if (const auto start = event.number(Member::start)) recording_.cover(Micros(*start));
    const std::string_view category = event.text(Member::category);
    if (category == "gpu_memcpy" || category == "Memcpy") {
      take_copy(event);
    } else if (category == "kernel" || category == "Kernel" || category == "gpu_memset" || category == "Memset") {
      take_work(event);
    } else if (category == "cuda_runtime" || category == "cuda_driver" || category == "Runtime") {
      const Bytes bytes = event.whole(event.has(Member::bytes) ? Member::bytes : Member::size).value_or(0);
      recording_.add_call(event.text(Member::name), event.whole(Member::call).value_or(0), 0,
                          bytes <= limits::kSize ? bytes : 0);
    } else if (const auto id = event.whole(Member::external_id); id && event.has(Member::collective)) {
      if (operations_.size() < limits::kTransfers) operations_[*id] = described_collective(event);
    }
  }

  Profile finish() {
    Profile profile = recording_.finish();
    // Some releases describe a collective only on the operation that launched its kernel.
    for (const auto& [index, id] : undescribed_) {
      auto operation = operations_.extract(id);
      if (!operation) continue;
      const ProfiledCollective kernel = std::exchange(profile.collectives[index], operation.mapped());
      profile.collectives[index].start = kernel.start;
      profile.collectives[index].duration = kernel.duration;
      profile.collectives[index].stream = kernel.stream;
    }
    return profile;
  }

 private:
  static std::uint64_t gpu_of(const TraceEvent& event) {
    for (const Member member : {Member::device, Member::in_device, Member::pid}) {
      if (const auto gpu = event.whole(member)) return *gpu;
    }
    return 0;
  }

  /// Its track is the number, or "stream 7".
  std::uint32_t stream_of(const TraceEvent& event) {
    auto number = event.whole(event.has(Member::stream) ? Member::stream : Member::tid);
    if (const auto track = event.text(Member::tid); !number) number = to_unsigned(track.substr(track.rfind(' ') + 1));
    return recording_.stream(gpu_of(event), number.value_or(0));
  }

  void take_copy(const TraceEvent& event) {
    ProfiledCopy copy;
    std::tie(copy.start, copy.duration) = start_and_duration(event);
    copy.bytes = recorded_bytes(event);
    copy.call = event.whole(Member::call).value_or(0);
    copy.stream = stream_of(event);
    const std::string_view name = event.text(Member::name);
    const auto letters = direction_letters(name);
    const auto from_gpu = checked_whole(event, Member::from_device, "fromDevice");
    const auto to_gpu = checked_whole(event, Member::to_device, "toDevice");
    if (!letters || (letters->first == 'P' && !(from_gpu && to_gpu))) {
      recording_.count_oddity(letters ? kUnknownPeer : kUnknownDirection);
      recording_.add_work(copy.stream, copy.start);
      return;
    }
    const std::size_t arrow = std::min(name.find("->"), name.size());
    copy.from = memory_named(letters->first, name.substr(0, arrow));
    copy.to = memory_named(letters->second, name.substr(arrow));
    const bool names_peers = is_on_gpu(copy.from) && is_on_gpu(copy.to) && from_gpu && to_gpu;
    copy.from_gpu = recording_.gpu_number(names_peers ? *from_gpu : gpu_of(event));
    copy.to_gpu = recording_.gpu_number(names_peers ? *to_gpu : gpu_of(event));
    recording_.add_copy(copy);
  }

  void take_work(const TraceEvent& event) {
    const std::uint32_t stream = stream_of(event);
    if (const auto start = event.number(Member::start)) recording_.add_work(stream, Micros(*start));
    if (!is_collective_kernel(event.text(Member::name))) return;
    ProfiledCollective collective = described_collective(event);
    std::tie(collective.start, collective.duration) = start_and_duration(event);
    collective.stream = stream;
    if (const auto id = event.whole(Member::external_id); id && !event.has(Member::collective))
      undescribed_.emplace_back(collectives_, *id);
    recording_.add_collective(collective);
    ++collectives_;
  }

  Recording recording_;
  std::size_t collectives_ = 0;
  std::map<std::uint64_t, ProfiledCollective> operations_;
  std::vector<std::pair<std::size_t, std::uint64_t>> undescribed_;
};

bool has_member(std::string_view text, std::string_view quoted_name) {
  for (auto at = text.find(quoted_name); at != std::string_view::npos; at = text.find(quoted_name, at + 1)) {
    const auto next = text.find_first_not_of(" \t\r\n", at + quoted_name.size());
    if (next != std::string_view::npos && text[next] == ':') return true;
  }
  return false;
}

}  // namespace

bool is_pytorch_trace(std::string_view head) {
  head = head.substr(std::min(head.find_first_not_of("\xEF\xBB\xBF \t\r\n"), head.size()), kMiB);
  if (head.starts_with('[')) return has_member(head, "\"ph\"");
  return head.starts_with('{') && (has_member(head, "\"traceEvents\"") || has_member(head, "\"deviceProperties\"") ||
                                   has_member(head, "\"distributedInfo\""));
}

Profile read_pytorch_trace(const std::string& name, const NextBlock& next_block) {
  TraceReader reader(name);
  read_trace_events(name, next_block, [&reader](const TraceEvent& event) { reader.take(event); });
  return reader.finish();
}

}  // namespace xferlab::interop::traces
