#pragma once

// Single values. Each reader throws a located InputError that says what it expected.

#include <optional>
#include <string>
#include <vector>

#include "base/node.hpp"
#include "model/limits.hpp"
#include "model/settings.hpp"

namespace xferlab::parser {

/// `what` completes "expected ...".
const std::string& read_text(const Node& node, std::string_view what);
bool read_bool(const Node& node);
std::size_t read_count(const Node& node, std::size_t least, std::size_t most = limits::kCount);
double read_number(const Node& node);
Bytes read_bytes(const Node& node);
Micros read_duration(const Node& node);
/// A duration, or zero, which needs no unit.
Micros read_moment(const Node& node);
Device read_device(const Node& node);
Place read_place(const Node& node);
Ranks read_ranks(const Node& node);
/// Refuses a format version newer than this program's.
void read_version(const Node& node);

/// A list's items, or the one value that stands in for a list. An empty value is an empty list.
std::vector<Node> read_list(const Node& node);

/// Whether `text` is a device or a NIC, whatever follows a ':', so that it cannot name a buffer.
bool looks_like_place(std::string_view text);
/// Also true of a range of places.
bool starts_with_place(std::string_view text);
/// The sizes of "1KiB..1GiB", which double, or of "1KiB..1GiB x4". Nothing if the node is not a range.
std::optional<std::vector<Node>> expand_size_range(const Node& node);

template <class Enum>
Enum read_keyword(const Node& node, std::string_view what) {
  const std::string& word = read_text(node, "one word for the " + std::string(what));
  if (const auto value = keyword_value<Enum>(word)) return *value;
  throw InputError(node.where,
                   "unknown " + std::string(what) + " '" + word + "'" + suggestion(word, all_words<Enum>()));
}

}  // namespace xferlab::parser
