#include "executor/scheduler/trace_recorder.hpp"

#include <fmt/format.h>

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
      origin_(clock.now()),
      queues_(program.queues.size()),
      seen_(program.signals.size()) {}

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
  std::size_t done = state.done;
  for (std::size_t i = done; i < state.submitted; ++i) {
    const Command& command = commands[i];
    const bool passed = command.op == Op::signal || (command.op == Op::wait && i == done);
    if (passed && seen_[command.signal]) done = i + 1;
  }
  return done;
}

void TraceRecorder::look() {
  for (SignalId id = 0; id < seen_.size(); ++id) {
    const SignalRole role = program_->signals[id].role;
    if (seen_[id] || role == SignalRole::checksum || workspace_->peek(id) != epoch_) continue;
    seen_[id] = true;
    const Micros now = clock_->now();
    events_.push_back({Event::Kind::signal, now, now, {0, id, id}});
  }
  for (QueueId id = 0; id < queues_.size(); ++id) {
    QueueState& state = queues_[id];
    const std::size_t done = state.done == state.submitted ? state.done : commands_done(id);
    if (done <= state.done) continue;
    const Micros now = clock_->now();
    events_.push_back({Event::Kind::commands, state.since, now, {id, state.done, done}});
    state = {state.submitted, done, now};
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
