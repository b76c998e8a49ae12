#include "executor/lowering.hpp"

#include <algorithm>
#include <map>
#include <ranges>
#include <set>
#include <utility>

#include "executor/grouping.hpp"

namespace xferlab::executor {
namespace {

using LastCommands = std::map<QueueId, std::size_t>;

/// A queue that waits for its device's part of a repeat to end, and then signals.
struct Relay {
  LastCommands ends;
  SignalId signal = 0;
};

/// The root also waits for the other relays, and its signal starts the next repeat on every queue.
struct Relays {
  TransferId first_transfer = 0;  // of that repeat
  QueueId root = 0;
  std::map<QueueId, Relay> of_queue;
};

/// Submissions go in the order of their first transfers. A relay's report, which has none, goes just before one.
using Turn = std::pair<std::size_t, bool>;

class Lowering {
 public:
  Lowering(Program& program, Offers& offers)
      : program_(&program),
        settings_(&offers.settings),
        offers_(&offers),
        has_background_(program.schedule->has_background()) {}

  void run() {
    sort_commands();
    sort_queues();
    add_completions();
    const bool ordered = program_->schedule->has_dependencies();
    if (ordered) {
      index_commands();
      find_ends_of_repeats();
      add_dependency_signals();
    }
    for (QueueId id = 0; id < program_->queues.size(); ++id) program_->queues[id].commands = lower_queue(id);
    // A transfer's number is above those that it waits for, so this puts every signal's writer before its readers.
    // Queues that share a hardware channel, or a ring that fills, then cannot block what they are waiting for.
    sort_submissions();
    if (!ordered) let_nics_take_turns();
    if (has_background_) {
      std::ranges::stable_partition(submissions_, [this](const auto& one) {
        return program_->is_background(program_->queues[one.second.queue]);
      });
    }
    // This may overtake the background, which loses nothing: behind gates, all queues start together.
    if (settings_->gated()) put_whole_launches_first();
    program_->submissions.reserve(submissions_.size());
    for (const auto& [position, submission] : submissions_) program_->submissions.push_back(submission);
  }

 private:
  SignalId add_signal(SignalRole role) {
    program_->signals.push_back({role, 1});
    return program_->signals.size() - 1;
  }

  /// Submissions go in the order of their transfers, and a queue's own must not overtake one another.
  void sort_commands() {
    const auto first_transfer = [](const Command& command) { return command.transfers.front(); };
    for (auto& queue : program_->queues) {
      if (!std::ranges::is_sorted(queue.commands, {}, first_transfer))
        std::ranges::stable_sort(queue.commands, {}, first_transfer);
    }
  }

  /// By their first transfers. In place, since there may be a million of them.
  void sort_queues() {
    auto& queues = program_->queues;
    std::vector<std::pair<TransferId, QueueId>> order;
    order.reserve(queues.size());
    for (const auto& queue : queues) order.emplace_back(queue.commands.front().transfers.front(), order.size());
    std::ranges::sort(order);
    for (QueueId start = 0; start < queues.size(); ++start) {
      for (QueueId at = start, from = 0; (from = std::exchange(order[at].second, at)) != at && from != start; at = from)
        std::swap(queues[at], queues[from]);
    }
  }

  /// One thread posts to all of a node's NICs, and the last must not stand idle until the others have all their work.
  void let_nics_take_turns() {
    std::map<std::pair<std::optional<std::size_t>, std::optional<std::size_t>>, std::size_t> turns;
    for (auto& [position, submission] : submissions_) {
      const Queue& queue = program_->queues[submission.queue];
      position.first = queue.engine->runs_on == RunsOn::nics ? turns[{queue.device.node, queue.engine_id}]++ : 0;
    }
    if (!turns.empty()) sort_submissions();
  }

  /// One launch starts all such queues of a GPU. Streams share hardware queues, so behind another stream's closed gate
  /// it would never reach its own. Only the submission that launches is moved, since a graph is built in their order.
  void put_whole_launches_first() {
    std::map<std::pair<Device, EngineKind>, QueueId> launchers;
    for (const auto& [position, submission] : submissions_) {
      const Queue& queue = program_->queues[submission.queue];
      if (offers_->of(queue.device, queue.engine).one_launch)
        launchers.try_emplace({queue.device, queue.engine}, submission.queue);
    }
    std::vector<bool> launches(program_->queues.size());
    for (const auto& [owner, queue] : launchers) launches[queue] = true;
    std::ranges::stable_partition(
        submissions_, [&launches](const auto& one) { return one.second.first == 0 && launches[one.second.queue]; });
  }

  void sort_submissions() {
    const auto position = [](const auto& one) { return one.first; };
    if (!std::ranges::is_sorted(submissions_, {}, position)) std::ranges::stable_sort(submissions_, {}, position);
  }

  void index_commands() {
    carried_by_.resize(program_->transfers().size());
    for (QueueId id = 0; id < program_->queues.size(); ++id) {
      const auto& commands = program_->queues[id].commands;
      for (std::size_t i = 0; i < commands.size(); ++i) {
        if (commands[i].op == Op::send) continue;  // its receive ends later
        for (const TransferId transfer : commands[i].transfers) carried_by_[transfer].push_back({id, i});
      }
    }
  }

  void add_completions() {
    std::map<std::tuple<Device, EngineKind, bool>, SignalId> shared;
    for (auto& queue : program_->queues) {
      const std::tuple owner(queue.device, queue.engine, has_background_ && program_->is_background(queue));
      if (const auto found = shared.find(owner); found != shared.end()) {
        queue.completion = found->second;
        ++program_->signals[queue.completion].writers;
        continue;
      }
      queue.completion = add_signal(SignalRole::completion);
      if (!settings_->per_transfer && offers_->of(queue.device, queue.engine).shares_completion)
        shared[owner] = queue.completion;
    }
  }

  void add_commands_of(TransferId id, LastCommands& latest) const {
    for (const auto& [queue, index] : carried_by_[id]) latest[queue] = std::max(latest[queue], index);
  }

  /// A repeat has ended when those of its transfers have that no other waits for.
  void find_ends_of_repeats() {
    const auto& transfers = program_->transfers();
    ends_of_repeat_.resize(transfers.back().repeat);
    if (ends_of_repeat_.empty()) return;
    std::vector<bool> awaited(transfers.size());
    for (const Transfer& transfer : transfers) {
      for (const TransferId earlier : transfer.after) awaited[earlier] = true;
    }
    for (TransferId id = 0; transfers[id].repeat < ends_of_repeat_.size(); ++id) {
      if (!awaited[id]) add_commands_of(id, ends_of_repeat_[transfers[id].repeat]);
    }
    if (ends_of_repeat_.front().size() > most_waits_of_a_queue()) choose_relays();
  }

  /// Each queue waiting for each grows with their square, but saves the relay's hop while waits are cheap.
  [[nodiscard]] std::size_t most_waits_of_a_queue() const {
    const auto waits_by_calls = [this](const CarrierChoice& choice) {
      const Carrier& one = choice.carrier;
      return one.engine->runs_on == RunsOn::gpu_runtime && !offers_->of(one.by, one.engine).one_launch;
    };
    return std::ranges::any_of(program_->carrier_choices, waits_by_calls) ? 2 : 16;
  }

  /// The queue of a device that is submitted first can wait on behalf of the others. It must have nothing of the new
  /// repeat before its report, since all of that repeat waits for the report.
  void choose_relays() {
    std::vector<std::map<Device, std::pair<TransferId, QueueId>>> firsts(ends_of_repeat_.size() + 1);
    for (QueueId id = 0; id < program_->queues.size(); ++id) {
      std::size_t repeat = 0;
      for (const Command& command : program_->queues[id].commands) {
        if (!starts_repeat(command, repeat)) {
          repeat = program_->transfer_of(command).repeat;
          continue;
        }
        const std::pair own(command.transfers.front(), id);
        auto& first = firsts[repeat].try_emplace(program_->queues[id].device, own).first->second;
        first = std::min(first, own);
      }
    }
    for (std::size_t repeat = 1; repeat < firsts.size(); ++repeat) {
      const auto [first, root] = std::ranges::min(firsts[repeat] | std::views::values);
      Relays& relays = relays_[repeat] = {first, root, {}};
      for (const auto& [queue, index] : ends_of_repeat_[repeat - 1]) {
        const auto local = firsts[repeat].find(program_->queues[queue].device);
        relays.of_queue[local != firsts[repeat].end() ? local->second.second : root].ends[queue] = index;
      }
      relays.of_queue.try_emplace(root);
      for (auto& [queue, relay] : relays.of_queue) relay.signal = add_signal(SignalRole::dependency);
    }
  }

  /// Whether `command` is the first of its queue to wait for a repeat later than `repeat`, which then becomes that one.
  [[nodiscard]] bool starts_repeat(const Command& command, std::size_t& repeat) const {
    const Transfer& transfer = program_->transfer_of(command);
    if (command.op == Op::receive || !transfer.after.empty() || transfer.repeat <= repeat) return false;
    repeat = transfer.repeat;
    return true;
  }

  /// For each queue that `command` depends on, the last command there that it needs. `repeat` is the latest that its
  /// own queue has already waited to start.
  [[nodiscard]] LastCommands producers(QueueId id, const Command& command, std::size_t& repeat) const {
    LastCommands latest;
    if (command.op == Op::receive) return latest;  // nothing arrives before its send has waited for them
    if (starts_repeat(command, repeat)) {
      if (relays_.empty()) return ends_of_repeat_[repeat - 1];
      const auto& relays = relays_.at(repeat).of_queue;
      return relays.contains(id) ? relays.at(id).ends : latest;
    }
    for (const TransferId earlier : program_->transfer_of(command).after) add_commands_of(earlier, latest);
    return latest;
  }

  void add_dependency_signals() {
    for (QueueId id = 0; id < program_->queues.size(); ++id) {
      std::size_t repeat = 0;
      for (const auto& command : program_->queues[id].commands) {
        for (const auto& [producer, index] : producers(id, command, repeat)) {
          if (producer == id || signal_after_.contains({producer, index})) continue;
          const Queue& queue = program_->queues[producer];
          const bool completion_serves =
              index + 1 == queue.commands.size() && program_->signals[queue.completion].writers == 1;
          signal_after_[{producer, index}] = completion_serves ? queue.completion : add_signal(SignalRole::dependency);
        }
      }
    }
  }

  /// Where the clock starts at a trigger, no sum or compute step may start before it. The host also waits for every
  /// kernel to reach a gate.
  [[nodiscard]] bool is_gated(const Queue& queue) const {
    if (settings_->gated()) return true;
    const auto has_gate = [this](const Carrier& one) { return offers_->of(one.by, one.engine).always_gated; };
    return offers_->of(queue.device, queue.engine).gates &&
           std::ranges::any_of(program_->carrier_choices, has_gate, &CarrierChoice::carrier);
  }

  SignalId gate() {
    if (!gate_ || settings_->multi_signal) gate_ = add_signal(SignalRole::gate);
    return *gate_;
  }

  /// `out` has the queue's waits for the last repeat from `start` on. Gives where its next submission starts.
  std::size_t pass_relays(QueueId id, const Relays& relays, std::size_t start, std::vector<Command>& out) {
    const auto own = relays.of_queue.find(id);
    if (id == relays.root) {
      for (const auto& [queue, relay] : relays.of_queue) {
        if (queue != id) out.push_back(Command::on_signal(Op::wait, relay.signal));
      }
    }
    if (own != relays.of_queue.end()) out.push_back(Command::on_signal(Op::signal, own->second.signal));
    if (id == relays.root) return start;
    if (own != relays.of_queue.end()) {
      submissions_.emplace_back(Turn(relays.first_transfer, false), Submission{id, start, out.size(), {}});
      start = out.size();
    }
    out.push_back(Command::on_signal(Op::wait, relays.of_queue.at(relays.root).signal));
    return start;
  }

  std::vector<Command> lower_queue(QueueId id) {
    Queue& queue = program_->queues[id];
    std::vector<Command> out;
    out.reserve(queue.commands.size() + 1);
    if (is_gated(queue)) out.push_back(Command::on_signal(Op::wait, gate()));
    std::set<SignalId> seen;
    std::size_t drained = 0;  // the commands before this one are behind a barrier
    std::size_t repeat = 0;
    Submission* submission = nullptr;
    for (std::size_t i = 0; i < queue.commands.size(); ++i) {
      Command command = std::move(queue.commands[i]);
      std::size_t start = i == 0 ? 0 : out.size();
      bool waits = false;
      const std::size_t earlier_repeat = repeat;
      for (const auto& [producer, index] : producers(id, command, repeat)) {
        if (producer == id) {
          if (index < drained) continue;
          out.emplace_back().op = Op::barrier;
          drained = i;
        } else if (const SignalId signal = signal_after_.at({producer, index}); seen.insert(signal).second) {
          out.push_back(Command::on_signal(Op::wait, signal));
          waits = true;
        }
      }
      if (repeat != earlier_repeat && !relays_.empty()) {
        start = pass_relays(id, relays_.at(repeat), start, out);
        waits = true;
      }
      const Micros due = program_->transfer_of(command).due;
      if (submission == nullptr || waits || queue.one_by_one || due > submission->due) {
        const Turn turn(command.transfers.front(), true);
        submission = &submissions_.emplace_back(turn, Submission{id, start, start, due}).second;
      }
      if (command.has_checksum()) command.signal = add_signal(SignalRole::checksum);
      out.push_back(std::move(command));
      const auto needed = signal_after_.find({id, i});
      if (needed != signal_after_.end() && needed->second != queue.completion) {
        out.push_back(Command::on_signal(Op::signal, needed->second));
      }
      if (i + 1 == queue.commands.size()) out.push_back(Command::on_signal(Op::signal, queue.completion));
      submission->last = out.size();
    }
    return out;
  }

  Program* program_;
  const Settings* settings_;
  Offers* offers_;
  bool has_background_;
  std::vector<std::vector<Position>> carried_by_;
  std::vector<LastCommands> ends_of_repeat_;  // of all but the last
  std::map<std::size_t, Relays> relays_;      // by the repeat that they start
  std::map<Position, SignalId> signal_after_;
  std::vector<std::pair<Turn, Submission>> submissions_;
  std::optional<SignalId> gate_;
};

}  // namespace

void lower(Program& program, Offers& offers) { Lowering(program, offers).run(); }

}  // namespace xferlab::executor
