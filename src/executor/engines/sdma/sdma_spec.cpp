#include "executor/engines/sdma/affinity.hpp"

#include <utility>
#include "executor/engines/sdma/engine_map.hpp"
#include "executor/engines/sdma/gang.hpp"
#include "executor/engines/sdma/probes.hpp"
#include "executor/engines/sdma/sdma_engine.hpp"
#include "executor/engines/sdma/translation.hpp"
#include "executor/packets/sub_window.hpp"
#include "parser/key_makers.hpp"

namespace xferlab::executor {
namespace {

bool has_puts(const Method& method) { return method.options.get<SdmaOptions>().issuer == Issuer::gpu; }

bool gangs(const Method& method) { return method.options.get<SdmaOptions>().gang && !has_puts(method); }

std::size_t read_channels(const Node& node) { return parser::read_count(node, 1, 8); }

Capabilities sdma_capabilities(const CopyEngines& engines) {
  const bool gfx9 = engines.dialect == Dialect::gfx9;
  Capabilities can;
  can.fan_out = gfx9 ? 2 : sdma::kMostMulticastEnds;
  can.fan_out_alignment = gfx9 ? sdma::kBroadcastAlignment : 1;
  can.fills = can.timestamps = can.shapes = true;
  can.broadcasts_fills = can.managed_memory = false;
  if (engines.swaps) can.swap_alignment = sdma::swap_alignment(engines.dialect);
  can.syncs = std::vector{SyncKind::atomic, SyncKind::fence, SyncKind::fence2};
  if (!engines.atomics) can.syncs.erase(can.syncs.begin());
  can.engine_ids = engines.count();
  can.queues_per_engine_id = engines.queues_per_engine;
  can.engine_ids_in_use = engines.engines_in_use;
  can.host_bytes_per_queue = engines.save_area_bytes;
  can.max_queues = can.max_waiting_workers = can.engine_ids * can.queues_per_engine_id;
  can.max_gated_commands = 100'000;  // what surely fits in half of the largest ring
  return can;
}

Key issuer_key() {
  Key key = parser::keyword_key({"issuer", KeyScope::test, "host", "sdma: who writes the rings"}, &SdmaOptions::issuer)
                .at(2)
                .with(&Key::telling)
                .with(&Key::given)
                .selecting(Selects::all_transfers)
                .refused_as("has no issuer gpu");
  key.implied_blocks = [](const Method& method) -> std::size_t {
    return has_puts(method) ? method.options.get<SdmaOptions>().depth * method.workers.value_or(1) : 0;
  };
  return key;
}

std::vector<Key> put_keys() {
  using enum KeyScope;
  using O = SdmaOptions;
  std::vector<Key> keys{
      parser::keyword_key({"scope", test, "thread", "issuer gpu: the part of a kernel that issues a put"}, &O::scope),
      parser::number_key({"channels", test, "1", "issuer gpu: rings of a queue, across which a put is split"},
                         &O::channels, read_channels),
      parser::number_key({"min_chunk", test, "64KiB", "issuer gpu: a put is not split into smaller pieces"},
                         &O::min_chunk, parser::read_size, KeyType::size),
      parser::number_key({"threshold", test, "0", "issuer gpu: a smaller put is copied by loads and stores"},
                         &O::threshold, parser::read_bytes, KeyType::offset),
      parser::number_key({"depth", test, "1", "issuer gpu: puts that an issuer has in flight before it waits"},
                         &O::depth, parser::read_from_one),
      parser::keyword_key({"completion", test, "signal", "issuer gpu: what an issuer waits for"}, &O::completion)
          .with(&Key::given)};
  const auto applies = [](const Program& /*program*/, const Settings& settings) { return has_puts(settings); };
  for (Key& key : keys) key = std::move(key).at(2).needing("issuer gpu", applies);
  keys.insert(keys.begin(), issuer_key());
  return keys;
}

Key engine_map_key() {
  Key key = parser::make_key(
      {"engine_map", KeyScope::test, "auto",
       "the SDMA engine for each peer: a DMA-Latte CSV file, or {gpu0: {gpu1: 4}}"},
      KeyType::device_map, &SdmaOptions::engine_map, read_engine_map,
      [](const EngineMap& map) { return map.file ? map.file->name : parser::flow_text(write_engine_map(map)); },
      write_engine_map);
  key.file = [](const Settings& settings) { return settings.options.get<SdmaOptions>().engine_map.file; };
  return key;
}

void note_puts(const Schedule& schedule, const SdmaOptions& own, bool simulated, Notes& notes) {
  if (own.completion == Completion::read_pointer)
    notes.lines.emplace_back("the time ends when the engine has read the packets, which does not prove delivery");
  if (own.completion == Completion::read_pointer && simulated)
    notes.lines.emplace_back(NoteKind::unmodelled_read_pointer);
  if (std::ranges::any_of(schedule.transfers, [&own](const Transfer& one) { return one.bytes < own.threshold; }))
    notes.lines.emplace_back("below the threshold, the kernel copies by loads and stores, not by SDMA");
}

void check_sub_window(const TransferCheck& check, const Shape& shape) {
  check.require(check.carrier.executor != ExecutorKind::broadcast, "has no broadcast of rows");
  const Dialect dialect = check.topology.gpu_info(check.carrier.by).copy_engines.dialect;
  for (const Span& to : check.transfer.to) {
    if (const auto obstacle = sdma::sub_window_obstacle(check.transfer.from.front().offset, to.offset, shape, dialect))
      check.refuse(*obstacle);
  }
}

class SdmaSpec final : public EngineSpec {
 public:
  SdmaSpec() : EngineSpec({.name = "sdma", .runs_on = RunsOn::copy_engines}) {}

  std::unique_ptr<Engine> offer(Topology& topology, const Drivers& drivers) const override {
    SdmaDriver* driver = drivers.on_paper ? drivers.copy_engines.driver : &drivers.need(drivers.copy_engines);
    for (auto& info : topology.gpus) {
      if (info.copy_engines.count() == 0) continue;
      info.default_engine = *this;
      Capabilities& can = info.engines[*this] = sdma_capabilities(info.copy_engines);
      can.issued_by_gpu = drivers.puts != nullptr || drivers.on_paper;
    }
    if (!topology.offers(*this))
      throw RunError(std::ranges::any_of(topology.gpus, &GpuInfo::is_amd) ? kUnknownSdmaChip
                                                                          : "this machine has no AMD GPU");
    if (driver == nullptr) return nullptr;
    return std::make_unique<SdmaEngine>(*driver, drivers.puts, *drivers.clock, topology, drivers.ring_sizes);
  }

  [[nodiscard]] std::vector<Key> keys() const override {
    std::vector<Key> all = put_keys();
    all.push_back(engine_map_key().at(4));
    all.push_back(
        parser::keyword_key({"probe", KeyScope::test, "none",
                             "an unusual packet or an open question for engine sdma; see the selftest preset"},
                            &SdmaOptions::probe)
            .at(4)
            .with(&Key::given)
            .with(&Key::verbose)
            .refused_as("has no probes, which need engine sdma"));
    all.push_back(parser::flag_key(
                      {"may_hang", KeyScope::test, "true", "sdma: whether a probe that could hang an engine is sent"},
                      &SdmaOptions::may_hang)
                      .at(4)
                      .with(&Key::given));
    all.push_back(parser::flag_key(
        {"gang", KeyScope::test, "false", "sdma: split a copy over an engine for each lane of a wide xGMI link"},
        &SdmaOptions::gang));
    return all;
  }

  void adjust(Capabilities& can, const Method& method) const override {
    allow_probe(can, method.options.get<SdmaOptions>().probe);
    can.shapes = !has_puts(method) && !gangs(method) && method.options.get<SdmaOptions>().probe == Probe::none;
    if (!has_puts(method)) return;
    can.thread_blocks = method.options.get<SdmaOptions>().scope == Scope::block;
    // The issuers wait, and not the rings.
    can.always_gated = can.gpu_clock = true;
    can.timestamps = false;
    can.max_workers = can.max_waiting_workers = can.max_gated_commands = kUnlimited;
  }

  void check_transfer(const TransferCheck& check) const override {
    if (check.transfer.shape) check_sub_window(check, *check.transfer.shape);
    if (!has_puts(check.method)) return;
    check.require(check.can.issued_by_gpu, "needs HIP for issuer gpu");
    check.require_plain_copies("issuer gpu");
    check.require(check.method.options.get<SdmaOptions>().probe == Probe::none, "has no probes with issuer gpu");
    for (const std::size_t id : check.carrier.engine_ids) {
      check.require(
          id % 2 == 0 || !check.topology.gpu_info(check.carrier.by).copy_engines.odd_engines_miss_gpu_doorbells,
          "hangs when a kernel rings the odd engine_id {}", id);
    }
  }

  [[nodiscard]] Router router(const Dispatch& dispatch, const Method& method, const Topology& topology) const override {
    const auto affinity = std::make_shared<Affinity>(dispatch, method.options.get<SdmaOptions>(), topology);
    Router router{[affinity](TransferId id, const Span& to) { return Route{affinity->engine_for(id, to)}; }};
    if (gangs(method))
      router.finish = [&](Queue& queue) { queue.channel_engines = gang_engines(queue, dispatch, topology); };
    if (has_puts(method))
      router.finish = [affinity](Queue& queue) { queue.channel_engines = affinity->channel_engines(queue); };
    return router;
  }

  void complete(const Dispatch& /*dispatch*/, const Method& method, std::vector<Queue>& queues) const override {
    if (gangs(method)) split_gangs(queues);
  }

  void check_program(const Program& program, const Topology& topology) const override {
    require_probe_applies(program, topology);
    if (program.clock == ClockChoice::gpu && program.schedule->has_background())
      throw Unsupported("the GPU's clock times all puts together, so it cannot leave out a background");
  }

  void annotate(const Dispatch& dispatch, bool runs, const Settings& settings, const Topology& topology,
                Notes& notes) const override {
    const auto& own = settings.options.get<SdmaOptions>();
    if (own.probe != Probe::none) notes.lines.push_back(probe_question(own.probe));
    const auto beyond = [&topology](const auto& entry) {
      return std::max(entry.first.first, entry.first.second) >= topology.members().front().gpus.size();
    };
    if (std::ranges::any_of(own.engine_map.engines, beyond))
      notes.lines.emplace_back("engine_map names GPUs that this machine lacks");
    const auto is_kept_off_engines = [&](const CarrierChoice& one) {
      return one.carrier.engine == *this && one.carrier.engine_ids.empty() &&
             doubted_engines(topology.gpu_info(one.carrier.by)) != 0;
    };
    if (runs && own.engine_map.engines.empty() && std::ranges::any_of(dispatch.carrier_choices, is_kept_off_engines))
      notes.lines.emplace_back(
          "this GPU's odd xGMI engines are reported to hang, so only engine_id or engine_map takes them");
    if (runs && has_puts(settings)) note_puts(dispatch, own, topology.simulated, notes);
  }

  [[nodiscard]] QueueDetails details(const Program& program, const Queue& queue, const Topology& topology,
                                     const AddressMap* addresses) const override {
    QueueDetails found;
    if (addresses == nullptr) return found;
    sdma::PacketStream stream;
    sdma::Translator translator(program, queue, *addresses, topology.gpu_info(queue.device).copy_engines.dialect);
    translator.translate(0, queue.commands.size(), 1, stream);
    std::size_t begin = 0;
    for (const std::size_t end : stream.ends) {
      const auto words = std::span(stream.words).first(end).subspan(std::exchange(begin, end));
      found.packets.emplace_back(to_string(sdma::decode(words, translator.dialect()).packet),
                                 std::vector(words.begin(), words.end()));
    }
    return found;
  }
};

}  // namespace

std::unique_ptr<EngineSpec> sdma_spec() { return std::make_unique<SdmaSpec>(); }

}  // namespace xferlab::executor
