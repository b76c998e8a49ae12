#include "parser/traces/trace_events.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "model/error.hpp"
#include "model/limits.hpp"
#include "model/text.hpp"

namespace xferlab::traces {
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

/// Hands a text to the JSON library byte by byte, and knows how far that has come.
class BlockCursor {
 public:
  class Iterator {
   public:
    using iterator_category = std::input_iterator_tag;
    using value_type = char;
    using difference_type = std::ptrdiff_t;
    using pointer = const char*;
    using reference = const char&;

    explicit Iterator(BlockCursor* cursor) : cursor_(cursor) {}
    const char& operator*() const { return cursor_->block_[cursor_->taken_]; }
    Iterator& operator++() {
      ++cursor_->taken_;
      return *this;
    }
    /// Only ever against the end.
    bool operator==(const Iterator& /*end*/) const {
      return cursor_->taken_ == cursor_->block_.size() && !cursor_->refill();
    }

   private:
    BlockCursor* cursor_;
  };

  BlockCursor(const std::string& name, const NextBlock& next_block) : name_(&name), next_block_(&next_block) {}

  [[nodiscard]] bool has_ended() const { return ended_; }
  /// The library keeps what it has read since the last string or number, so that must not grow without end.
  void note_value() { since_value_ = 0; }

  [[noreturn]] void reject(const std::string& cause) {
    pass(block_.substr(0, taken_));
    const std::string place = fmt::format("{}:{}:{}", *name_, line_, std::max<Bytes>(column_, 1));
    throw InputError({std::make_shared<SourceText>(SourceText{place, {}})}, cause);
  }

 private:
  void pass(std::string_view text) {
    line_ += static_cast<Bytes>(std::count(text.begin(), text.end(), '\n'));
    const std::size_t last = text.rfind('\n');
    column_ = last == std::string_view::npos ? column_ + text.size() : text.size() - last - 1;
  }

  [[gnu::noinline]] bool refill() {
    if (ended_) return false;
    if (since_value_ > limits::kProfiledValue)
      reject(fmt::format("a value is over the limit of {}", format_size(limits::kProfiledValue)));
    pass(block_);
    taken_ = 0;
    block_ = (*next_block_)();
    since_value_ += block_.size();
    ended_ = block_.empty();
    return !ended_;
  }

  const std::string* name_;
  const NextBlock* next_block_;
  std::string_view block_;
  std::size_t taken_ = 0;
  Bytes line_ = 1;  // of the block's start
  Bytes column_ = 0;
  Bytes since_value_ = 0;
  bool ended_ = false;
};

/// The events are the items of `traceEvents`, or of the document itself if that is a list.
class EventCollector {
 public:
  EventCollector(BlockCursor& cursor, const std::function<void(const TraceEvent&)>& take)
      : cursor_(&cursor), take_(&take) {}

  [[nodiscard]] bool found_events() const { return found_; }

  bool null() { return skip_value(); }
  bool boolean(bool value) { return keep(value ? "true" : "false"); }
  bool number_integer(std::int64_t value) { return keep(static_cast<double>(value)); }
  bool number_unsigned(std::uint64_t value) { return keep(static_cast<double>(value)); }
  bool number_float(double value, const std::string& /*text*/) { return keep(value); }
  bool string(const std::string& value) { return keep(std::string_view(value)); }
  static bool binary(const nlohmann::json::binary_t& /*value*/) { return false; }

  bool key(const std::string& name) {
    cursor_->note_value();
    if (list_depth_ == 0) {
      opens_part_ = depth_ == 1 && name == "traceEvents";
    } else if (depth_ == list_depth_ + 1) {
      opens_part_ = name == "args";
      member_ = member_named(name, kEventMembers);
    } else if (depth_ == list_depth_ + 2 && opens_part_) {
      member_ = member_named(name, kArgumentMembers);
    }
    return true;
  }

  bool start_object(std::size_t /*count*/) {
    if (list_depth_ != 0 && depth_ == list_depth_) event_.clear();
    return descend();
  }
  bool start_array(std::size_t /*count*/) {
    if (list_depth_ == 0 && (depth_ == 0 || (depth_ == 1 && opens_part_))) {
      list_depth_ = depth_ + 1;
      found_ = true;
    }
    return descend();
  }
  bool end_object() {
    if (--depth_ != list_depth_ || list_depth_ == 0) return true;
    try {
      (*take_)(event_);
    } catch (const BadEvent& error) {
      cursor_->reject(fmt::format("the event that ends here {}", error.what()));
    }
    return true;
  }
  bool end_array() {
    if (depth_-- == list_depth_) list_depth_ = 0;
    return true;
  }

  bool parse_error(std::size_t /*position*/, const std::string& /*token*/, const nlohmann::json::exception& error) {
    if (cursor_->has_ended()) cursor_->reject("the trace is cut off here; its program may have ended while writing it");
    constexpr std::size_t kLongestCause = 200;
    const std::string_view message = error.what();
    const auto dash = message.find(" - ");
    cursor_->reject(
        fmt::format("the trace is not valid JSON: {}",
                    message.substr(dash == std::string_view::npos ? message.find(' ') + 1 : dash + 3, kLongestCause)));
  }

 private:
  bool skip_value() {
    member_ = Member::other;
    return true;
  }

  template <class Scalar>
  bool keep(Scalar value) {
    cursor_->note_value();
    if (member_ != Member::other) event_.set(member_, value);
    return skip_value();
  }

  bool descend() {
    if (++depth_ > limits::kNesting)
      cursor_->reject(fmt::format("the nesting is over the limit of {} levels", limits::kNesting));
    return skip_value();
  }

  BlockCursor* cursor_;
  const std::function<void(const TraceEvent&)>* take_;
  TraceEvent event_;
  std::size_t depth_ = 0;
  std::size_t list_depth_ = 0;  // 0 outside the list of events
  bool opens_part_ = false;     // the last key was `traceEvents`, or an event's `args`
  bool found_ = false;
  Member member_ = Member::other;
};

}  // namespace

void TraceEvent::set(Member member, std::string_view text) {
  Cell& own = cells_[static_cast<std::size_t>(member)];
  own.kind = Kind::text;
  own.text = text;
}

void TraceEvent::set(Member member, double number) {
  Cell& own = cells_[static_cast<std::size_t>(member)];
  own.kind = Kind::number;
  own.number = number;
}

std::string_view TraceEvent::text(Member member) const {
  return cell(member).kind == Kind::text ? std::string_view(cell(member).text) : std::string_view();
}

std::optional<double> TraceEvent::number(Member member) const {
  const Cell& own = cell(member);
  if (own.kind == Kind::absent) return std::nullopt;
  const auto value = own.kind == Kind::number ? std::optional(own.number) : to_double(own.text);
  return value && std::abs(*value) < 0x1p63 ? value : std::nullopt;
}

std::optional<std::uint64_t> TraceEvent::whole(Member member) const {
  const auto value = number(member);
  if (!value || *value < 0 || *value != std::floor(*value)) return std::nullopt;
  return static_cast<std::uint64_t>(*value);
}

void read_trace_events(const std::string& name, const NextBlock& next_block,
                       const std::function<void(const TraceEvent&)>& take) {
  BlockCursor cursor(name, next_block);
  EventCollector collector(cursor, take);
  nlohmann::json::sax_parse(BlockCursor::Iterator(&cursor), BlockCursor::Iterator(nullptr), &collector);
  if (!collector.found_events()) cursor.reject("the trace has no list 'traceEvents'");
}

}  // namespace xferlab::traces
