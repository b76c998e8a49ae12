#include "planner/cases/buffer_table.hpp"

#include <fmt/format.h>
#include <algorithm>
#include <tuple>

#include "base/text.hpp"
#include "model/limits.hpp"
#include "parser/documents/values.hpp"
#include "planner/schedules/rows.hpp"

namespace xferlab::planner {
namespace {

bool cuts_input(const BufferSpec& spec) { return spec.name.text == "in" && folded(spec.at.text) == "ranks"; }

/// Room for either end of a transfer that has the test's own size and shape.
Bytes transfer_room(const SweepPoint& point) {
  const Settings& settings = point.settings;
  const auto shape = shape_of(settings.size, settings.rows, settings.planes, point.where);
  return shape ? std::max(shape->footprint(&Axis::from_pitch), shape->footprint(&Axis::to_pitch)) : settings.size;
}

}  // namespace

std::optional<std::size_t> input_chunks(const SweepPoint& point) {
  const auto& specs = point.written(&Body::buffers);
  const auto found = std::ranges::find_if(specs, cuts_input);
  if (found == specs.end()) return std::nullopt;
  if (!found->chunks || found->size)
    throw InputError(found->name.where, "'in' takes 'chunks' and no 'size', since the goal gives its bytes");
  return read_given_count(*found->chunks, point.bindings, 1);
}

BufferTable::BufferTable(const SweepPoint& point, const GoalFrame* frame, Schedule& schedule)
    : point_(&point), schedule_(&schedule) {
  if (frame != nullptr) add_goal(*frame);
  for (const auto& spec : point.written(&Body::buffers)) {
    if (frame == nullptr) {
      add(spec, spec.size ? 0 : transfer_room(point));
    } else if (!cuts_input(spec)) {
      add(spec, frame->chunk_bytes);
    }
  }
}

void BufferTable::add_goal(const GoalFrame& frame) {
  for (const auto& [name, side] : {std::pair("in", frame.sides[0]), {"out", frame.sides[1]}}) {
    const Entry entry{{}, frame.chunk_bytes, side.chunks, side.start};
    for (std::size_t rank = 0; rank < point_->ranks.size(); ++rank)
      add_for_rank(name + std::to_string(rank), entry, rank, point_->where);
  }
}

void BufferTable::add(const BufferSpec& spec, Bytes usual_chunk) {
  const auto bound = [this](const Node& node) { return substitute(node, point_->bindings); };
  const auto& [name, where] = std::tie(spec.name.text, spec.name.where);
  Entry entry{{},
              spec.size ? parser::read_bytes(bound(*spec.size)) : usual_chunk,
              spec.chunks ? read_given_count(*spec.chunks, point_->bindings, 1) : 1};
  if (entry.chunk_bytes > limits::kSize / entry.chunks)
    throw InputError(where, fmt::format("the buffer is over the size limit of {}", format_size(limits::kSize)));
  const Node at = bound(spec.at);
  const std::string word = folded(at.text);
  if (point_->settings.goal != Pattern::none && (name == "in" || name == "out"))
    throw InputError(
        where,
        "the goal has the buffers inR and outR; only 'in: {at: ranks, chunks: N}' changes them, by cutting both");
  if (!word.starts_with("rank")) {
    entry.place = parser::read_place(at);
    enter(name, entry, where);
    use(name);
    return;
  }
  const std::size_t ranks = point_->bindings.ranks;
  if (ranks == 0)
    throw InputError(at.where, fmt::format("write '{}' itself after 'at', and not a name that stands for it", at.text));
  if (word == "ranks") {
    for (std::size_t rank = 0; rank < ranks; ++rank) add_for_rank(name + std::to_string(rank), entry, rank, where);
  } else if (const auto rank = to_unsigned(word.substr(4)); rank && *rank < ranks) {
    add_for_rank(name, entry, *rank, where);
  } else {
    throw InputError(at.where,
                     fmt::format("a buffer is at a place, 'ranks', or rank0 to rank{}, not '{}'", ranks - 1, at.text));
  }
}

void BufferTable::add_for_rank(const std::string& name, Entry entry, std::size_t rank, const SourceLocation& where) {
  if (parser::looks_like_place(name))
    throw InputError(where, fmt::format("'{}' cannot name a buffer, since it is a place", name));
  entry.place = point_->ranks[rank];
  entry.rank = rank;
  enter(name, entry, where);
}

void BufferTable::enter(const std::string& name, const Entry& entry, const SourceLocation& where) {
  if (entries_.size() == limits::kTransfers)
    throw InputError(where, fmt::format("the case is over the limit of {} named buffers", limits::kTransfers));
  if (!entries_.emplace(name, entry).second)
    throw InputError(where, fmt::format("there is already a buffer '{}', of the goal or of another entry", name));
}

BufferId BufferTable::use(const std::string& name) {
  Entry& entry = entries_.at(name);
  if (entry.id) return *entry.id;
  const BufferId id = entry.id.emplace(schedule_->buffers.size());
  schedule_->buffers.push_back({name, entry.place, entry.start + entry.chunk_bytes * entry.chunks, true, entry.rank});
  return id;
}

void BufferTable::reject_end(const Node& node, const std::string& name) const {
  const std::size_t ranks = point_->bindings.ranks;
  const std::string stem = name.substr(0, name.find_last_not_of("-0123456789") + 1);
  if (const auto first = entries_.find(stem + "0"); first != entries_.end() && first->second.rank)
    throw InputError(node.where, fmt::format("there is no buffer '{}': the {} ranks have {}0 to {}{}", name, ranks,
                                             stem, stem, ranks - 1));
  std::vector<std::string> names;
  names.reserve(entries_.size());
  for (const auto& entry : entries_) names.push_back(entry.first);
  if (point_->settings.goal == Pattern::none && (stem == "in" || stem == "out") && stem != name)
    throw InputError(node.where, fmt::format("there is no buffer '{}'; a 'goal' would give one to each rank", name));
  if (!nearest_word(name, names) &&
      (names.empty() || (ranks == 0 && name.find_first_of("/0123456789") != std::string::npos)))
    parser::read_place(node);
  throw InputError(node.where,
                   fmt::format("'{}' is neither a place nor a buffer of this test{}", name, suggestion(name, names)));
}

ChunkRange BufferTable::read_range(const Node& node) const {
  const auto after = [&node](std::string_view part, std::string_view mark) {
    const auto at = part.find(mark);
    return Node::scalar(at == std::string_view::npos ? "0" : std::string(part.substr(at + mark.size())), node.where);
  };
  const std::string_view text = node.text;
  const std::string_view chunks = text.substr(0, text.find('+'));
  const std::string_view first = chunks.substr(0, chunks.find(".."));
  const std::string name(trim(first.substr(0, first.find('.'))));
  if (!entries_.contains(name)) reject_end(node, name);
  ChunkRange range{name, parser::read_count(after(first, "."), 0), std::nullopt, parser::read_bytes(after(text, "+"))};
  if (first != chunks) range.last = parser::read_count(after(chunks, ".."), 0);
  if (range.last.value_or(range.first) < range.first)
    throw InputError(node.where, fmt::format("the chunks of '{}' end before they start", text));
  return range;
}

void BufferTable::check(const ChunkRange& range, const SourceLocation& where) const {
  const auto found = entries_.find(range.buffer);
  if (found == entries_.end()) reject_end(Node::scalar(to_string(range), where), range.buffer);
  if (const std::size_t last = range.last.value_or(range.first); last >= found->second.chunks) {
    throw InputError(where, fmt::format("there is no chunk {}: buffer '{}' has {}, numbered from 0", last, range.buffer,
                                        counted(found->second.chunks, "chunk")));
  }
}

std::optional<Bytes> BufferTable::length(const ChunkRange& range) const {
  if (!range.last) return std::nullopt;
  return (*range.last - range.first + 1) * entries_.at(range.buffer).chunk_bytes;
}

Span BufferTable::span(const ChunkRange& range, Bytes offset, Bytes bytes, const SourceLocation& where) {
  const Entry& entry = entries_.at(range.buffer);
  const Bytes start = range.first * entry.chunk_bytes + range.offset + offset;
  if (const Bytes room = entry.chunks * entry.chunk_bytes; start + bytes > room) {
    throw InputError(where,
                     fmt::format("{} bytes at offset {} run past the end of buffer '{}', which has {}{}", bytes, start,
                                 range.buffer, room, entry.rank ? "" : "; give it more 'chunks' or a 'size'"));
  }
  return {use(range.buffer), entry.start + start};
}

}  // namespace xferlab::planner
