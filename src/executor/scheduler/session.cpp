#include "executor/scheduler/session.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <iostream>
#include <map>
#include <set>
#include <utility>

#include "executor/scheduler/stall.hpp"
#include "executor/scheduler/trace_recorder.hpp"
#include "model/engine_rules.hpp"

namespace xferlab::executor {

namespace {

/// For memory that an engine may still write to. Not even the exit handlers free it.
void keep_for_ever(ScopedHandle resources) {
  static auto* const kKept = new std::vector<ScopedHandle>;
  kKept->push_back(std::move(resources));
}

}  // namespace

Session::Session(Platform& platform, const Program& program, const Allocator& allocate, Micros timeout,
                 const StopFlag& stop, Purpose purpose)
    : platform_(&platform),
      clock_(&platform.clock()),
      program_(&program),
      timeout_(timeout),
      set_up_timeout_(set_up_timeout(program, timeout)),
      stop_(&stop),
      background_(program),
      engine_of_(program.queues.size()) {
  std::map<EngineKind, std::vector<QueueId>> queues_of;
  std::set<SignalId> awaited;
  for (QueueId id = 0; id < program.queues.size(); ++id) {
    queues_of[program.queues[id].engine].push_back(id);
    for (const auto& command : program.queues[id].commands) {
      if (command.op == Op::wait) awaited.insert(command.signal);
    }
  }
  awaited_.assign(awaited.begin(), awaited.end());
  for (SignalId id = 0; id < program.signals.size(); ++id) {
    if (program.signals[id].role == SignalRole::gate) gates_.push_back(id);
    if (program.signals[id].role == SignalRole::completion) completions_.push_back(id);
  }

  if (program.share) {
    for (const auto& queue : program.share->served) queues_of.try_emplace(queue.engine);
  }

  platform.promise_progress(set_up_timeout_);
  Team* team = program.share ? platform.team() : nullptr;
  const auto prepare = [&](bool crossing) {
    for (const auto& [kind, queues] : queues_of) {
      if (kind->crosses_nodes != crossing) continue;
      own_.engines.push_back(platform.engine(kind).prepare(
          {program, queues, *own_.workspace, timeout, team, set_up_timeout_, &stop, kind}));
      for (const QueueId id : queues) engine_of_[id] = own_.engines.back().get();
    }
  };
  on_every_node([&] {
    own_.workspace = allocate();
    prepare(false);
  });
  if (program.share) lockstep_.emplace(*team, *program.share, *own_.workspace);
  prepare(true);  // these wait for other nodes, so none may have dropped out
  // Engines that keep time unasked know only when all of their queues are done.
  gpu_timed_ = (program.clock == ClockChoice::gpu || (!background_.exists() && program.clock != ClockChoice::host)) &&
               !own_.engines.empty() && std::ranges::all_of(own_.engines, &QueueSet::keeps_time);
  if (purpose == Purpose::measuring && !awaited_.empty()) watchdog_ = clock_->watch([this] { watch_submission(); });
}

Session::~Session() {
  watchdog_.reset();
  try {
    // A failed job is about to be ended, and other nodes may still write here.
    const bool abandoned = lockstep_ && platform_->team()->failed();
    if (abandoned) release_waits();
    if (!abandoned && (!in_flight_ || drain())) close();
  } catch (const std::exception& error) {
    std::cerr << "warning: " << error.what() << '\n';
  }
  if (closed_) return;
  platform_->mark_stuck();
  keep_for_ever(std::make_shared<Resources>(std::move(own_)));
}

void Session::on_every_node(const std::function<void()>& work) {
  program_->share ? platform_->team()->all_or_none(work, set_up_timeout_) : work();
}

void Session::close() {
  if (std::exchange(close_tried_, true)) return;
  for (const auto& engine : own_.engines) engine->close();
  closed_ = true;
}

Micros Session::rehearse() {
  QueueSet& engine = *engine_of_.front();  // phases have one queue
  const Micros start = clock_->now();
  for (const auto& submission : program_->submissions) engine.build(submission, epoch_ + 1);
  return clock_->now() - start;
}

Epoch Session::begin_run() {
  if (*stop_) throw Interrupted();
  platform_->promise_progress(timeout_);
  if (!std::exchange(awake_, true)) {
    for (const auto& engine : own_.engines) engine->wake();
  }
  in_flight_ = true;
  const Epoch epoch = ++epoch_;
  for (const auto& engine : own_.engines) engine->begin_run(epoch);
  if (gates_.empty()) start_together();
  submit_deadline_ = clock_->now() + timeout_;
  return epoch;
}

void Session::start_together() {
  if (lockstep_) lockstep_->start(epoch_, std::exchange(after_set_up_, false) ? set_up_timeout_ : timeout_);
}

void Session::advance() {
  for (const auto& engine : own_.engines) engine->advance();
  if (lockstep_) lockstep_->relay();
}

Slowest Session::await_other_nodes(Micros total, Micros submit) {
  if (!lockstep_) return {total, submit, 0};
  // A little longer than their own waits, so that a node which times out can say where.
  constexpr Micros kLongerWait = std::chrono::milliseconds(500);
  // A node that only serves has no time.
  const bool works = !program_->queues.empty();
  return lockstep_->finish(works ? total : Micros(0), works ? submit : Micros(0), timeout_ + kLongerWait,
                           [this] { advance(); });
}

void Session::open_gates() {
  const Epoch epoch = epoch_.load(std::memory_order_relaxed);
  for (const SignalId gate : gates_) own_.workspace->write(gate, epoch);
}

void Session::end_run() {
  for (const auto& engine : own_.engines) {
    if (!await([&engine] { return engine->idle(); }))
      throw Timeout("the queues signalled their end, but did not go idle");
  }
  in_flight_ = false;
}

RunTimes Session::run(bool time_each_queue) {
  std::vector<Micros> ends(time_each_queue || background_.exists() ? program_->queues.size() : 0, Micros::max());
  begin_run();
  Micros start = clock_->now();
  submit([](const Submission& /*submission*/, const auto& send) { send(); });
  Micros released = clock_->now();
  const Micros submit_time = released - start;
  if (!gates_.empty()) {
    await_parking();
    start_together();
    start = released = clock_->now();
    open_gates();
  }
  if (!ends.empty()) {
    await_each_queue(ends);
  } else {
    await_completion();
  }
  Micros total = clock_->now() - start;
  end_run();
  for (Micros& end : ends) end -= start;
  if (gpu_timed_) read_gpu_clocks(total, ends);
  const Slowest slowest = await_other_nodes(total, submit_time);
  RunTimes times{slowest.total, slowest.submit, released, {}, gpu_timed_, slowest.node, slowest.total};
  if (background_.exists()) {
    times.total = background_.foreground_end(ends);
    times.background_ended_first = background_.ended_first(ends);
  }
  if (time_each_queue) times.queues = std::move(ends);
  return times;
}

void Session::serve(Micros timeout) {
  timeout_ = timeout;
  begin_run();
  open_gates();
  // Only a GPU's driver blocks a submission.
  const bool may_block = !awaited_.empty() && std::ranges::any_of(program_->queues, &Device::is_gpu, &Queue::device);
  const ScopedHandle watchdog = may_block ? clock_->watch([this] { watch_submission(); }) : nullptr;
  submit([](const Submission& /*submission*/, const auto& send) { send(); });
  await_completion();
  end_run();
  rest();
}

std::optional<Handover> Session::handover() {
  Handover all;
  for (const auto& engine : own_.engines) {
    const auto streams = engine->unattended_streams();
    if (!streams) return std::nullopt;
    all.streams.insert(all.streams.end(), streams->begin(), streams->end());
    for (QueueId id = 0; streams->empty() && id < engine_of_.size(); ++id) {
      if (engine_of_[id] == engine.get())
        all.completions.push_back(own_.workspace->signal_address(program_->queues[id].completion));
    }
  }
  for (const SignalId gate : gates_) all.gates.push_back(own_.workspace->signal_address(gate));
  return all;
}

void Session::enqueue() {
  begin_run();
  submit([](const Submission& /*submission*/, const auto& send) { send(); });
}

void Session::read_gpu_clocks(Micros& total, std::vector<Micros>& ends) {
  total = {};
  for (const auto& engine : own_.engines) total = std::max(total, engine->device_time());
  for (QueueId id = 0; id < ends.size(); ++id) {
    const auto own = engine_of_[id]->queue_time(id);
    if (!own && background_.exists())
      throw Unsupported(fmt::format("the GPU's clock cannot tell {} from the others", describe_queue(*program_, id)));
    ends[id] = own.value_or(ends[id]);
  }
}

Trace Session::trace_run() {
  const Epoch epoch = begin_run();
  TraceRecorder recorder(*program_, engine_of_, *own_.workspace, *clock_, epoch);
  submit([&recorder, this](const Submission& submission, const auto& send) {
    const Micros start = clock_->now();
    send();
    recorder.submitted(submission, start);
    recorder.look();
  });
  if (!gates_.empty()) {
    await_parking();
    start_together();
    const Micros start = clock_->now();
    open_gates();
    recorder.triggered(start);
  }
  await([&] {
    recorder.look();
    return std::ranges::all_of(completions_, [&](SignalId id) { return own_.workspace->peek(id) == epoch; });
  });
  recorder.look(program_->signals.size());
  await_completion();
  end_run();
  recorder.look(program_->signals.size());
  await_other_nodes({}, {});
  return recorder.finish();
}

void Session::rest() {
  platform_->promise_progress(set_up_timeout_);
  after_set_up_ = true;
  if (std::exchange(awake_, false)) {
    for (const auto& engine : own_.engines) engine->rest();
  }
}

std::set<MovedBy> Session::movers(Micros typical) {
  std::set<MovedBy> found;
  in_flight_ = true;
  for (const auto& engine : own_.engines) found.merge(engine->movers(typical));
  in_flight_ = false;
  return found;
}

EngineReport Session::engine_report() const {
  EngineReport all;
  for (const auto& engine : own_.engines) all.add(engine->engine_report());
  return all;
}

std::string Session::mechanism() const {
  std::map<EngineKind, std::string> mechanisms;
  for (QueueId id = 0; id < engine_of_.size(); ++id) {
    if (!mechanisms.contains(program_->queues[id].engine))
      mechanisms[program_->queues[id].engine] = engine_of_[id]->mechanism();
  }
  std::string text;
  for (const auto& [engine, mechanism] : mechanisms)
    text += fmt::format("{}{}: {}", text.empty() ? "" : " | ", name_of(engine), mechanism);
  return text;
}

template <class Around>
void Session::submit(const Around& around) {
  const Epoch epoch = epoch_.load(std::memory_order_relaxed);
  const Micros start = program_->schedule->replayed ? clock_->now() : Micros(0);
  for (const auto& submission : program_->submissions) {
    if (submission.due > Micros(0)) await_time(start + submission.due);
    around(submission, [&] { engine_of_[submission.queue]->submit(submission, epoch); });
    if (!forced_open_.load(std::memory_order_relaxed)) continue;
    if (*stop_) throw Interrupted();
    throw Timeout(fmt::format("submitting to {} blocked for {}: it cannot hold so much behind a wait",
                              describe_queue(*program_, submission.queue), format_duration(timeout_)));
  }
  submit_deadline_.store(Micros::max(), std::memory_order_relaxed);
}

void Session::await_time(Micros time) {
  const auto stopped = [this] {
    advance();
    return stop_->load(std::memory_order_relaxed);
  };
  if (clock_->wait_until(stopped, time)) throw Interrupted();
}

/// A driver may block the submitting thread until a gate opens, and that thread is the one that opens gates.
void Session::watch_submission() {
  const Micros deadline = submit_deadline_;
  if (deadline == Micros::max() || (clock_->now() < deadline && !*stop_)) return;
  forced_open_ = true;
  release_waits();
}

template <class Done>
bool Session::await(const Done& done) {
  const auto over = [&] {
    advance();
    return done() || stop_->load(std::memory_order_relaxed);
  };
  const bool met = clock_->wait_until(over, clock_->now() + timeout_);
  if (stop_->load(std::memory_order_relaxed)) throw Interrupted();
  return met;
}

/// A trigger that came before the queues were at their gates would time their way there too.
void Session::await_parking() {
  Micros settle(0);
  for (const auto& engine : own_.engines) {
    if (!await([&] { return engine->parked(epoch_); })) {
      throw Timeout(fmt::format("the queues did not reach their gates within {}", format_duration(timeout_)));
    }
    settle = std::max(settle, engine->settle_time());
  }
  // A queue polls its gate about once a microsecond. After a fixed pause every trigger would meet that loop at one
  // phase, and the times would all be too short or too long by up to half of it.
  constexpr double kGoldenRatio = 0.6180339887;
  const Micros dither(4 * std::fmod(epoch_ * kGoldenRatio, 1));
  clock_->pause(settle + dither);
  for (QueueId id = 0; id < program_->queues.size(); ++id) {
    if (own_.workspace->read(program_->queues[id].completion) != epoch_) continue;
    throw RunError(fmt::format("{} ran before its gate was opened", describe_queue(*program_, id)));
  }
}

void Session::await_completion() {
  const Epoch epoch = epoch_.load(std::memory_order_relaxed);
  auto pending = completions_.begin();
  const auto all_seen = [&] {
    while (pending != completions_.end() && own_.workspace->read(*pending) == epoch) ++pending;
    return pending == completions_.end();
  };
  if (!await(all_seen)) report_timeout();
}

void Session::await_each_queue(std::vector<Micros>& ends) {
  const Epoch epoch = epoch_.load(std::memory_order_relaxed);
  std::size_t pending = ends.size();
  const auto all_seen = [&] {
    for (QueueId id = 0; id < ends.size(); ++id) {
      if (ends[id] != Micros::max() || own_.workspace->read(program_->queues[id].completion) != epoch) continue;
      ends[id] = clock_->now();
      --pending;
    }
    return pending == 0;
  };
  // A look takes time, in which the queues that it has passed may finish, so the last word is a look that finds nothing
  // new.
  const auto settled = [&] {
    for (std::size_t before = pending + 1; pending != before;) {
      before = pending;
      if (all_seen()) return true;
    }
    return false;
  };
  if (!await(settled)) report_timeout();
}

void Session::report_timeout() {
  // A device error explains more than the timeout that it caused.
  for (const auto& engine : own_.engines) engine->idle();
  throw Timeout(describe_stall(*program_, engine_of_, *own_.workspace, epoch_, timeout_));
}

void Session::release_waits() {
  for (const SignalId signal : awaited_) {
    if (own_.workspace->read(signal) != epoch_) own_.workspace->write(signal, epoch_);
  }
}

bool Session::drain() {
  // A short timeout must not condemn a machine that is only slow, nor a long one hold up Ctrl-C.
  constexpr Micros kTimeLimit = std::chrono::seconds(3);
  bool stopped = true;
  for (const auto& engine : own_.engines) {
    // Released again and again: a queue that adds to a released signal moves it past the value that others poll for.
    const auto drained = [&] {
      release_waits();
      return engine->idle();
    };
    try {
      stopped = (clock_->wait_until(drained, clock_->now() + kTimeLimit) || engine->halt()) && stopped;
    } catch (const std::exception&) {
      stopped = engine->halt() && stopped;
    }
  }
  return stopped;
}

}  // namespace xferlab::executor
