#include "executor/delegated_program.hpp"

#include <algorithm>

namespace xferlab::executor {
namespace {

/// Each stage holds the transfers that wait only for earlier stages.
std::vector<std::vector<TransferId>> stages_of(const Schedule& schedule) {
  std::vector<std::size_t> depths(schedule.transfers.size());
  std::vector<std::vector<TransferId>> stages;
  std::size_t first_of_repeat = 0;
  for (TransferId id = 0; id < depths.size(); ++id) {
    if (id != 0 && schedule.transfers[id].repeat != schedule.transfers[id - 1].repeat) first_of_repeat = stages.size();
    depths[id] = first_of_repeat;
    for (const TransferId earlier : schedule.transfers[id].after)
      depths[id] = std::max(depths[id], depths[earlier] + 1);
    stages.resize(std::max(stages.size(), depths[id] + 1));
    stages[depths[id]].push_back(id);
  }
  return stages;
}

class RankQueues {
 public:
  explicit RankQueues(const Dispatch& dispatch) : dispatch_(&dispatch) {}

  /// In the order of the ranks.
  std::vector<Queue> run() && {
    for (const auto& stage : stages_of(*dispatch_)) {
      for (auto& [rank, queue] : queues_) queue.commands.emplace_back().op = Op::barrier;
      for (const TransferId id : stage) add(id);
    }
    std::vector<Queue> queues;
    queues.reserve(queues_.size());
    for (auto& [rank, queue] : queues_) queues.push_back(std::move(queue));
    return queues;
  }

 private:
  void add(TransferId id) {
    const Transfer& transfer = dispatch_->transfers()[id];
    const Span& to = transfer.to.front();
    if (!transfer.sums() && rank_of(transfer.from.front()) != rank_of(to)) {
      add(transfer.from.front(), Op::send, id, transfer.from);
      add(to, Op::receive, id, transfer.from);
      return;
    }
    add(to, Op::copy, id, transfer.from);
    // In the other reductions every rank has a sum of its own, which stands for all of its part.
    for (const Span& from : transfer.from) {
      if (dispatch_->delegated == Pattern::reduce && rank_of(from) != rank_of(to)) add(from, Op::send, id, {from});
    }
  }

  void add(const Span& own, Op op, TransferId id, const std::vector<Span>& from) {
    const Transfer& transfer = dispatch_->transfers()[id];
    Queue& queue = queues_[rank_of(own)];
    queue.device = dispatch_->place_of(own).device;
    queue.engine = dispatch_->carrier(id).engine;
    queue.sync = dispatch_->carrier(id).sync;
    queue.commands.push_back({op, from, transfer.to, transfer.bytes, 0, {id}});
  }

  [[nodiscard]] std::size_t rank_of(const Span& span) const {
    return dispatch_->buffers()[span.buffer].rank.value_or(0);
  }

  const Dispatch* dispatch_;
  std::map<std::size_t, Queue> queues_;  // by rank
};

}  // namespace

Dispatch delegated_dispatch(std::shared_ptr<const Schedule> schedule, const Settings& settings) {
  Dispatch dispatch{std::move(schedule), {}, {}, settings.pattern};
  std::map<std::size_t, std::uint32_t> numbers;  // by rank
  for (const Transfer& transfer : dispatch.transfers()) {
    const auto [entry, fresh] = numbers.try_emplace(transfer.group, numbers.size());
    dispatch.choice_of.push_back(entry->second);
    if (!fresh) continue;
    CarrierChoice& choice = dispatch.carrier_choices.emplace_back();
    choice.carrier.by = dispatch.place_of(transfer.from.front()).device;
    choice.carrier.group = transfer.group;
    choice.carrier.engine = choice.asked_engine = settings.engine;
    choice.carrier.sync = SyncKind::fence;
  }
  return dispatch;
}

Program delegated_program(const Dispatch& dispatch, const Settings& settings) {
  Program program{dispatch, {}, RankQueues(dispatch).run(), {}, settings.options, {}, settings.clock};
  const auto add_signal = [&program](SignalRole role) {
    program.signals.push_back({role, 1});
    return program.signals.size() - 1;
  };
  SignalId gate = 0;
  for (QueueId id = 0; id < program.queues.size(); ++id) {
    Queue& queue = program.queues[id];
    if (settings.gated()) {
      if (id == 0 || settings.multi_signal) gate = add_signal(SignalRole::gate);
      queue.commands.insert(queue.commands.begin(), Command::on_signal(Op::wait, gate));
    }
    queue.completion = add_signal(SignalRole::completion);
    queue.commands.push_back(Command::on_signal(Op::signal, queue.completion));
    program.submissions.push_back({id, 0, queue.commands.size()});
  }
  return program;
}

}  // namespace xferlab::executor
