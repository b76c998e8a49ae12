#include "executor/share.hpp"

#include <algorithm>
#include <boost/container_hash/hash.hpp>

#include "model/engine_rules.hpp"

namespace xferlab::executor {
namespace {

class Divider {
 public:
  Divider(const Program& whole, std::size_t node) : whole_(&whole), transfer_ids_(whole.transfers().size()) {
    share_.node = node;
    part_.options = whole.options;
    part_.clock = whole.clock;
    part_.carrier_choices = whole.carrier_choices;
    part_.delegated = whole.delegated;
  }

  Program run() {
    keep_transfers();
    std::map<QueueId, QueueId> queue_ids;
    for (QueueId id = 0; id < whole_->queues.size(); ++id) {
      const Queue& queue = whole_->queues[id];
      if (queue.device.node == share_.node) {
        queue_ids[id] = part_.queues.size();
        keep_queue(id);
      } else if (queue.far && queue.far->node == share_.node) {
        renumber_transfers(share_.served.emplace_back(queue));
      }
    }
    for (const auto& [queue, first, last, due] : whole_->submissions) {
      if (const auto own = queue_ids.find(queue); own != queue_ids.end())
        part_.submissions.push_back({own->second, first, last, due});
    }
    link_signals();
    count_transfers();
    part_.share = std::move(share_);
    return std::move(part_);
  }

 private:
  void keep_transfers() {
    const auto& transfers = whole_->transfers();
    const auto is_here = [this](const Span& span) { return whole_->place_of(span).device.node == share_.node; };
    std::vector<bool> kept(transfers.size());
    for (TransferId id = transfers.size(); id-- > 0;) {
      const Transfer& transfer = transfers[id];
      kept[id] = kept[id] || std::ranges::any_of(transfer.from, is_here) || std::ranges::any_of(transfer.to, is_here) ||
                 whole_->carrier(id).by.node == share_.node;
      for (const TransferId earlier : transfer.after) kept[earlier] = kept[earlier] || kept[id];
    }
    Schedule own{whole_->buffers(), {}, whole_->schedule->size, {}, whole_->schedule->numbers};
    for (TransferId id = 0; id < transfers.size(); ++id) {
      if (!kept[id]) continue;
      transfer_ids_[id] = own.transfers.size();
      for (TransferId& earlier : own.transfers.emplace_back(transfers[id]).after) earlier = transfer_ids_[earlier];
      part_.choice_of.push_back(whole_->choice_of[id]);
    }
    part_.schedule = std::make_shared<const Schedule>(std::move(own));
  }

  void count_transfers() {
    std::map<std::optional<std::size_t>, std::size_t> ends;
    for (const auto& transfer : whole_->transfers()) {
      for (const auto* side : {&transfer.from, &transfer.to}) {
        if (!side->empty())
          share_.most_transfers = std::max(share_.most_transfers, ++ends[whole_->place_of(side->front()).device.node]);
      }
    }
  }

  void renumber_transfers(Queue& queue) const {
    for (auto& command : queue.commands) {
      for (TransferId& id : command.transfers) id = transfer_ids_[id];
    }
  }

  SignalId own_signal(SignalId shared) {
    const auto [entry, fresh] = signal_ids_.try_emplace(shared, part_.signals.size());
    if (fresh) part_.signals.push_back(whole_->signals[shared]);
    return entry->second;
  }

  void keep_queue(QueueId id) {
    Queue& queue = part_.queues.emplace_back(whole_->queues[id]);
    share_.queue_numbers.push_back(id);
    renumber_transfers(queue);
    queue.completion = own_signal(queue.completion);
    for (auto& command : queue.commands) {
      if (command.op == Op::signal) written_.insert(command.signal);
      if (command.has_checksum() || command.op == Op::wait || command.op == Op::signal)
        command.signal = own_signal(command.signal);
    }
  }

  /// Gates need no link, since each node opens its own.
  void link_signals() {
    std::map<SignalId, std::set<std::size_t>> listeners;
    for (const auto& queue : whole_->queues) {
      const std::size_t node = queue.device.node.value_or(0);
      for (const auto& command : queue.commands) {
        if (command.op != Op::wait || whole_->signals[command.signal].role == SignalRole::gate) continue;
        const bool written_here = written_.contains(command.signal);
        if (written_here && node != share_.node) listeners[command.signal].insert(node);
        if (written_here || node != share_.node) continue;
        const SignalId own = share_.imports[command.signal] = own_signal(command.signal);
        part_.signals[own].role = SignalRole::dependency;
      }
    }
    for (auto& [shared, nodes] : listeners) share_.exports.push_back({own_signal(shared), shared, std::move(nodes)});
  }

  const Program* whole_;
  Program part_;
  Share share_;
  std::vector<TransferId> transfer_ids_;
  std::map<SignalId, SignalId> signal_ids_;
  std::set<SignalId> written_;
};

}  // namespace

Program share_of(const Program& whole, std::size_t node) { return Divider(whole, node).run(); }

std::uint64_t fingerprint(const Program& program) {
  std::uint64_t digest = 0;
  const auto add = [&digest](auto... values) {
    (boost::hash_combine(digest, static_cast<std::uint64_t>(values)), ...);
  };
  const auto add_device = [&add](Device device) { add(device.node.value_or(0), device.kind, device.index); };
  add(program.schedule->numbers.type, program.schedule->numbers.peak);
  for (const auto& buffer : program.buffers()) {
    add_device(buffer.place.device);
    add(buffer.place.memory, buffer.place.backing, buffer.bytes);
  }
  for (const auto& queue : program.queues) {
    add_device(queue.device);
    const FarEnd far = queue.far.value_or(FarEnd{});
    add(queue.engine->number, queue.engine_id.value_or(0), queue.workers.value_or(0), far.nic, far.is_source);
    for (const auto& command : queue.commands) {
      add(command.op, command.bytes, command.signal, command.from.size());
      if (command.shape) {
        for (const Axis& axis : {command.shape->rows, command.shape->planes})
          add(axis.count, axis.from_pitch, axis.to_pitch);
      }
      for (const auto& span : command.from) add(span.buffer, span.offset);
      for (const auto& span : command.to) add(span.buffer, span.offset);
    }
  }
  return digest;
}

}  // namespace xferlab::executor
