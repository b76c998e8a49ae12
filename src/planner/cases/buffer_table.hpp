#pragma once

#include <array>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "planner/cases/sweep.hpp"

namespace xferlab::planner {

/// The buffers that a goal gives each rank, as its listed transfers see them.
struct GoalFrame {
  struct Side {
    Bytes start = 0;  // of the first chunk
    std::size_t chunks = 1;
  };

  Bytes size = 0;  // as the row gives it
  Bytes chunk_bytes = 0;
  std::array<Side, 2> sides;  // in, and out
  std::vector<std::string> notes;
};

/// How many chunks `buffers` cuts each rank's input into, if it says.
std::optional<std::size_t> input_chunks(const SweepPoint& point);

/// The named buffers of a case. It adds each to a schedule: a rank's when it is first used, and any other at once.
class BufferTable {
 public:
  /// `frame` is null without a goal.
  BufferTable(const SweepPoint& point, const GoalFrame* frame, Schedule& schedule);

  /// "buffer", "buffer.chunk" or "buffer.first..last", each with an optional "+offset".
  [[nodiscard]] ChunkRange read_range(const Node& node) const;
  /// Throws InputError if there is no such buffer or chunk. The next two take only ranges that have passed.
  void check(const ChunkRange& range, const SourceLocation& where) const;
  /// Where it starts.
  Span span(const ChunkRange& range, Bytes offset, Bytes bytes, const SourceLocation& where);
  /// If it has a last chunk.
  [[nodiscard]] std::optional<Bytes> length(const ChunkRange& range) const;

 private:
  struct Entry {
    Place place;
    Bytes chunk_bytes = 0;
    std::size_t chunks = 1;
    Bytes start = 0;
    std::optional<std::size_t> rank = {};
    std::optional<BufferId> id = {};
  };

  void add_goal(const GoalFrame& frame);
  void add(const BufferSpec& spec, Bytes usual_chunk);
  void add_for_rank(const std::string& name, Entry entry, std::size_t rank, const SourceLocation& where);
  void enter(const std::string& name, const Entry& entry, const SourceLocation& where);
  BufferId use(const std::string& name);
  [[noreturn]] void reject_end(const Node& node, const std::string& name) const;

  const SweepPoint* point_;
  Schedule* schedule_;
  std::map<std::string, Entry> entries_;
};

}  // namespace xferlab::planner
