#include "executor/engines/sdma/sdma_engine.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <bit>
#include <set>

#include "executor/engines/sdma/put_queues.hpp"
#include "executor/engines/sdma/translation.hpp"

namespace xferlab::executor {
namespace {

AddressMap real_addresses(const SessionContext& context) {
  AddressMap map;
  for (BufferId id = 0; id < context.program.buffers().size(); ++id)
    map.buffers.push_back(context.workspace.address({id, 0}));
  for (SignalId id = 0; id < context.program.signals.size(); ++id)
    map.signals.push_back(context.workspace.signal_address(id));
  return map;
}

struct HostRing {
  QueueId id = 0;
  sdma::Translator translator;
  std::unique_ptr<SdmaQueue> port;
  std::unique_ptr<sdma::Ring> ring;
  std::vector<Bytes> command_bytes = {};
  Bytes ring_bytes = 0;
  std::size_t submitted = 0;  // commands of the latest run
};

class SdmaQueues final : public QueueSet {
 public:
  SdmaQueues(const SessionContext& context, SdmaDriver& driver, Clock& clock, const Topology& topology, RingSizes sizes)
      : program_(&context.program),
        probe_(sdma_options(context.program).probe),
        workspace_(&context.workspace),
        driver_(&driver),
        clock_(&clock),
        timeout_(context.timeout),
        addresses_(real_addresses(context)),
        ring_of_(context.program.queues.size()) {
    for (const QueueId id : context.queues) {
      const Queue& queue = program_->queues[id];
      ring_of_[id] = rings_.size();
      rings_.push_back(
          {id, sdma::Translator(*program_, queue, addresses_, topology.gpus[queue.device.index].copy_engines.dialect),
           nullptr, nullptr});
    }
    for (auto& own : rings_) size_ring(own, sizes);
    for (auto& own : rings_) open(own);
  }

  void build(const Submission& submission, Epoch epoch) override {
    rings_[ring_of_[submission.queue]].translator.translate(submission.first, submission.last, epoch, packets_);
    driver_->built_packets(packets_.ends.size(), epoch);
  }

  void submit(const Submission& submission, Epoch epoch) override {
    if (probe_ == Probe::destroy_parked) destroy_parked_queue(rings_.front());
    build(submission, epoch);
    HostRing& own = rings_[ring_of_[submission.queue]];
    send(own);
    if (probe_ == Probe::read_pointer) compare_read_pointer(own, epoch);
    own.submitted = submission.last;
  }

  bool idle() override {
    return !lost_queue_ && std::ranges::all_of(rings_, [](const HostRing& own) { return own.ring->drained(); });
  }

  std::optional<std::vector<NativeStream>> unattended_streams() override {
    const auto is_gated = [this](const HostRing& own) {
      return program_->is_gate(program_->queues[own.id].commands.front());
    };
    if (probe_ != Probe::none || !std::ranges::all_of(rings_, is_gated)) return std::nullopt;
    return std::vector<NativeStream>();
  }

  /// An engine does not say when it has reached a poll. This is many times what fetching a packet takes.
  [[nodiscard]] Micros settle_time() const override { return Micros(100); }
  bool halt() override { return driver_->discards_hung_queues(); }

  std::set<MovedBy> movers(Micros /*typical*/) override { return {MovedBy::copy_engine}; }

  void close() override {
    for (auto& own : rings_) own.port->give_back();
  }

  /// Counts back from the write pointer. Padding can only make the answer too low.
  std::optional<std::size_t> commands_taken(QueueId queue) override {
    const HostRing& own = rings_[ring_of_[queue]];
    std::size_t taken = own.submitted;
    for (Bytes pending = own.ring->pending_bytes(); pending > 0 && taken > 0;)
      pending -= std::min(pending, own.command_bytes[--taken]);
    return taken;
  }

  std::string diagnose(QueueId queue) override { return rings_[ring_of_[queue]].ring->dump(); }

  [[nodiscard]] EngineReport engine_report() const override {
    return driver_->guesses_engine_ids() ? EngineReport{.caveats = {Caveat::assumed_engines}} : EngineReport{};
  }

  [[nodiscard]] std::string mechanism() const override {
    std::set<std::size_t> ids;
    std::set<std::string> syncs;
    for (const auto& own : rings_) {
      ids.insert(program_->queues[own.id].engine_id.value_or(0));
      syncs.insert(name_of(program_->queues[own.id].sync));
    }
    return fmt::format("{} on {}engine{} {}; {} signals", counted(rings_.size(), "queue"),
                       driver_->guesses_engine_ids() ? "assumed " : "", ids.size() == 1 ? "" : "s", fmt::join(ids, " "),
                       fmt::join(syncs, " and "));
  }

 private:
  /// Twice its run, so that one fits behind a closed gate wherever the last one ended. Each ring has a size of its own,
  /// since one queue may wait for thousands of others.
  void size_ring(HostRing& own, RingSizes sizes) {
    const auto& commands = program_->queues[own.id].commands;
    Bytes room = 2 * sizeof(sdma::Word);
    for (std::size_t i = 0; i < commands.size(); ++i) {
      own.translator.translate(i, i + 1, 1, packets_);
      room += 2 * own.command_bytes.emplace_back(packets_.words.size() * sizeof(sdma::Word));
    }
    if (program_->is_gate(commands.front()) && room > sizes.largest) {
      throw Unsupported(fmt::format("{} holds more behind its gate than fits a ring of {}; lower 'ways'",
                                    describe_queue(*program_, own.id), format_size(sizes.largest)));
    }
    own.ring_bytes = std::min(std::bit_ceil(std::max(room, sizes.smallest)), sizes.largest);
  }

  bool wait(const std::function<bool()>& done) { return clock_->wait_until(done, clock_->now() + timeout_); }

  void open(HostRing& own) {
    const Queue& queue = program_->queues[own.id];
    own.port = driver_->open_queue(queue.device, queue.engine_id.value_or(0), own.ring_bytes, Issuer::host);
    own.ring = std::make_unique<sdma::Ring>(*own.port, own.translator.dialect(),
                                            [this](const auto& done) { return wait(done); });
  }

  void send(HostRing& own) {
    if (own.ring->submit(packets_)) return;
    throw Timeout(fmt::format("the ring of {} stayed full for {}; {}", describe_queue(*program_, own.id),
                              format_duration(timeout_), diagnose(own.id)));
  }

  /// If that fails the queue may still be polling, so these queues never count as idle again.
  void destroy_parked_queue(HostRing& own) {
    lost_queue_ = true;
    packets_.clear();
    packets_.add(sdma::Poll{own.translator.scratch(), ~sdma::Word{0}}, own.translator.dialect());
    send(own);
    clock_->pause(settle_time());
    own.port->close();
    open(own);
    lost_queue_ = false;
  }

  void compare_read_pointer(const HostRing& own, Epoch epoch) {
    if (wait([&own] { return own.ring->drained(); }) &&
        workspace_->read(program_->queues[own.id].completion) != epoch) {
      throw RunError("the read pointer reached the write pointer before the signal had landed");
    }
  }

  const Program* program_;
  Probe probe_;
  Workspace* workspace_;
  SdmaDriver* driver_;
  Clock* clock_;
  Micros timeout_;
  AddressMap addresses_;
  std::vector<HostRing> rings_;
  std::vector<std::size_t> ring_of_;  // by QueueId
  sdma::PacketStream packets_;
  bool lost_queue_ = false;
};

}  // namespace

std::unique_ptr<QueueSet> SdmaEngine::prepare(const SessionContext& context) {
  if (sdma_options(context.program).issuer == Issuer::gpu)
    return prepare_puts(context, *driver_, *puts_, *topology_, ring_sizes_.smallest);
  return std::make_unique<SdmaQueues>(context, *driver_, *clock_, *topology_, ring_sizes_);
}

}  // namespace xferlab::executor
