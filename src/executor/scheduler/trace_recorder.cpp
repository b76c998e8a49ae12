#include "executor/scheduler/trace_recorder.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace xferlab::executor {
namespace {

constexpr std::size_t kHostTrack = 0;
constexpr std::size_t kSignalTrack = 1;
constexpr std::size_t kFirstQueueTrack = 2;

std::string describe_commands(const Program& program, const Submission& range) {
  constexpr std::size_t kMostNamed = 3;
  const std::size_t named = std::min(range.last, range.first + kMostNamed);
  std::string name;
  for (std::size_t i = range.first; i < named; ++i)
    name += (name.empty() ? "" : "; ") + describe_command(program, program.queues[range.queue].commands[i]);
  return named == range.last ? name : fmt::format("{}; and {} more", name, range.last - named);
}

}  // namespace

TraceRecorder::TraceRecorder(const Program& program, std::span<QueueSet* const> engine_of, Workspace& workspace,
                             Clock& clock, Epoch epoch)
    : program_(&program),
      engine_of_(engine_of),
      workspace_(&workspace),
      clock_(&clock),
      epoch_(epoch),
      queues_(program.queues.size()),
      writers_(program.signals.size()),
      seen_(program.signals.size()) {
  for (QueueId id = 0; id < program.queues.size(); ++id) {
    const auto& commands = program.queues[id].commands;
    for (std::size_t i = 0; i < commands.size(); ++i) {
      if (commands[i].op != Op::signal) continue;
      queues_[id].signals.push_back(i);
      writers_[commands[i].signal].push_back({id, i});
    }
  }
  origin_ = clock.now();
}

void TraceRecorder::triggered(Micros since) { events_.push_back({Event::Kind::trigger, since, clock_->now(), {}}); }

void TraceRecorder::submitted(const Submission& submission, Micros since) {
  events_.push_back({Event::Kind::submit, since, clock_->now(), submission});
  QueueState& queue = queues_[submission.queue];
  if (queue.done == queue.submitted) queue.since = clock_->now();
  queue.submitted = submission.last;
}

std::size_t TraceRecorder::commands_done(QueueId id) const {
  const QueueState& state = queues_[id];
  if (const auto reported = engine_of_[id]->commands_taken(id)) return std::min(*reported, state.submitted);
  const auto& commands = program_->queues[id].commands;
  std::size_t done = std::clamp(state.signalled, state.done, state.submitted);
  while (done < state.submitted && commands[done].op == Op::wait && seen_[commands[done].signal]) ++done;
  return done;
}

bool TraceRecorder::has_come(SignalId id) {
  if (seen_[id]) return true;
  if (program_->signals[id].role == SignalRole::checksum || workspace_->peek(id) != epoch_) return false;
  seen_[id] = true;
  const Micros now = clock_->now();
  events_.push_back({Event::Kind::signal, now, now, {0, id, id}});
  for (const auto& [queue, index] : writers_[id])
    queues_[queue].signalled = std::max(queues_[queue].signalled, index + 1);
  return true;
}

void TraceRecorder::look_at_next_signals(QueueId id) {
  const QueueState& state = queues_[id];
  if (state.done == state.submitted) return;
  const auto& commands = program_->queues[id].commands;
  for (std::size_t i = state.done; i < state.submitted && commands[i].op == Op::wait && has_come(commands[i].signal);)
    ++i;
  auto next = std::ranges::lower_bound(state.signals, state.signalled);
  while (next != state.signals.end() && has_come(commands[*next].signal)) ++next;
}

void TraceRecorder::look(std::size_t most_signals) {
  for (std::size_t i = std::min(most_signals, seen_.size()); i > 0; --i) {
    has_come(turn_);
    turn_ = (turn_ + 1) % seen_.size();
  }
  if (most_signals < seen_.size()) {
    for (QueueId id = 0; id < queues_.size(); ++id) look_at_next_signals(id);
  }
  for (QueueId id = 0; id < queues_.size(); ++id) {
    QueueState& state = queues_[id];
    const std::size_t done = state.done == state.submitted ? state.done : commands_done(id);
    if (done <= state.done) continue;
    const Micros now = clock_->now();
    events_.push_back({Event::Kind::commands, state.since, now, {id, state.done, done}});
    state.done = done;
    state.since = now;
  }
}

Trace TraceRecorder::finish() const {
  Trace trace;
  for (const char* name : {"host", "signals, as the host sees them"}) trace.tracks.push_back({name, name});
  for (QueueId id = 0; id < queues_.size(); ++id)
    trace.tracks.push_back({describe_queue(*program_, id), describe_queue(*program_, id, false)});
  for (const auto& [kind, begin, end, what] : events_) {
    TraceSpan span{kHostTrack, "trigger", begin - origin_, end - origin_};
    if (kind == Event::Kind::submit) span.name = fmt::format("submit queue {}", what.queue);
    if (kind == Event::Kind::signal) {
      span.track = kSignalTrack;
      span.name = fmt::format("{} s{}", name_of(program_->signals[what.first].role), what.first);
    } else if (kind == Event::Kind::commands) {
      span.track = kFirstQueueTrack + what.queue;
      span.name = describe_commands(*program_, what);
    }
    trace.spans.push_back(std::move(span));
  }
  follow_dependencies(*program_, events_, trace);
  return trace;
}

}  // namespace xferlab::executor
