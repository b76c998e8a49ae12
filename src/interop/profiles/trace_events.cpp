#include "interop/profiles/trace_events.hpp"

#include <fmt/format.h>

#include <cmath>

#include "base/text.hpp"
#include "interop/profiles/trace_scanner.hpp"

namespace xferlab::interop::traces {
namespace {

using MemberName = std::pair<std::string_view, Member>;

constexpr auto kEventMembers = std::to_array<MemberName>({{"ph", Member::phase},
                                                          {"cat", Member::category},
                                                          {"name", Member::name},
                                                          {"pid", Member::pid},
                                                          {"tid", Member::tid},
                                                          {"ts", Member::start},
                                                          {"dur", Member::duration}});

constexpr auto kArgumentMembers = std::to_array<MemberName>({{"External id", Member::external_id},
                                                             {"device", Member::device},
                                                             {"stream", Member::stream},
                                                             {"correlation", Member::call},
                                                             {"bytes", Member::bytes},
                                                             {"size", Member::size},
                                                             {"fromDevice", Member::from_device},
                                                             {"toDevice", Member::to_device},
                                                             {"inDevice", Member::in_device},
                                                             {"Collective name", Member::collective},
                                                             {"In msg nelems", Member::elements_in},
                                                             {"Out msg nelems", Member::elements_out},
                                                             {"dtype", Member::dtype},
                                                             {"Group size", Member::group_size},
                                                             {"In split size", Member::split_in},
                                                             {"Out split size", Member::split_out}});

Member member_named(std::string_view key, std::span<const MemberName> names) {
  for (const auto& [name, member] : names) {
    if (name == key) return member;
  }
  return Member::other;
}

/// The events are the items of `traceEvents`, or of the document itself if that is a list.
class EventReader {
 public:
  EventReader(TraceScanner scanner, const std::function<void(const TraceEvent&)>& take)
      : scanner_(std::move(scanner)), take_(&take) {}

  void read() {
    bool found = read_events();
    if (!found && scanner_.enters('{')) {
      while (!scanner_.leaves('}')) {
        if (scanner_.key() == "traceEvents" && read_events()) {
          found = true;
        } else {
          scanner_.skip_value(Within::map);
        }
      }
    }
    scanner_.require_end();
    if (!found) scanner_.reject("the trace has no list 'traceEvents'");
  }

 private:
  using Within = TraceScanner::Within;

  bool read_events() {
    if (!scanner_.enters('[')) return false;
    while (!scanner_.leaves(']')) {
      if (!scanner_.enters('{')) {
        scanner_.skip_value(Within::list);
        continue;
      }
      event_.clear();
      read_members(Within::event);
      try {
        (*take_)(event_);
      } catch (const BadEvent& error) {
        scanner_.reject(fmt::format("the event that ends here {}", error.what()));
      }
    }
    return true;
  }

  /// Of an event, or of its `args`.
  void read_members(Within within) {
    const bool is_event = within == Within::event;
    while (!scanner_.leaves('}')) {
      const std::string_view key = scanner_.key();
      const Member member = is_event ? member_named(key, kEventMembers) : member_named(key, kArgumentMembers);
      if (is_event && key == "args" && scanner_.enters('{')) {
        read_members(Within::map);
      } else if (member == Member::other || !keep(member, within)) {
        scanner_.skip_value(within);
      }
    }
  }

  bool keep(Member member, Within within) {
    if (const auto text = scanner_.text(within)) {
      event_.set(member, *text);
      return true;
    }
    const auto word = scanner_.bare_word();
    if (word && !word->empty() && *word != "null") event_.set(member, *word);
    return word.has_value();
  }

  TraceScanner scanner_;
  const std::function<void(const TraceEvent&)>* take_;
  TraceEvent event_;
};

}  // namespace

std::optional<double> TraceEvent::number(Member member) const {
  const auto value = has(member) ? to_double(text(member)) : std::nullopt;
  return value && std::abs(*value) < 0x1p63 ? value : std::nullopt;
}

std::optional<std::uint64_t> TraceEvent::whole(Member member) const {
  const auto value = number(member);
  if (!value || *value < 0 || *value != std::floor(*value)) return std::nullopt;
  return static_cast<std::uint64_t>(*value);
}

void read_trace_events(const std::string& name, const NextBlock& next_block,
                       const std::function<void(const TraceEvent&)>& take) {
  EventReader({name, next_block}, take).read();
}

}  // namespace xferlab::interop::traces
