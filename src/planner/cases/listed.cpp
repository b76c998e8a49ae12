#include "planner/cases/listed.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "parser/assignments.hpp"
#include "parser/documents/values.hpp"
#include "parser/keys.hpp"
#include "planner/cases/list_order.hpp"
#include "planner/cases/placement.hpp"
#include "planner/cases/replay.hpp"
#include "planner/cases/steps.hpp"
#include "planner/schedules/rows.hpp"

namespace xferlab::planner {
namespace {

/// Above the groups that people write and those of blocks, so that each transfer's turns get a queue of their own.
constexpr std::size_t kFirstLoopGroup = 20'000'000;

class ListReader {
 public:
  ListReader(const SweepPoint& point, const Topology& topology, const GoalFrame* frame, Notes& notes)
      : point_(&point), topology_(&topology), frame_(frame), notes_(&notes), buffers_(point, frame, result_) {
    owners_of(point.ranks);
  }

  Listed read() {
    const auto& specs = point_->written(&Body::transfers);
    if (specs.empty())
      throw InputError(point_->where, fmt::format("test '{}' needs a 'pattern' or 'transfers'", point_->test));

    if (frame_ != nullptr) result_.notes = frame_->notes;
    for (std::size_t i = 0; i < specs.size(); ++i) {
      for (const auto& bindings : combinations(specs[i].each, point_->bindings, *topology_))
        add_entry(specs[i], i + 1, bindings);
    }
    for (auto& buffer : result_.buffers) buffer.place = located(buffer.place, *topology_);
    order_entries(entries_, result_);
    check_background();
    reject_idle_size();
    if (!result_.transfers.empty() && frame_ != nullptr) result_.size = frame_->size;
    return {std::move(result_), std::move(own_settings_), std::move(pattern_steps_)};
  }

 private:
  /// An end with its `$names` replaced.
  struct End {
    std::variant<Place, ChunkRange> at;
    SourceLocation where;
  };

  /// A row has the test's size, unless nothing that is timed has it; then the largest.
  void count_size(Bytes bytes, const Settings& settings) {
    const Bytes usual = point_->settings.size;
    if (!settings.background && result_.size != usual)
      result_.size = bytes == usual ? usual : std::max(result_.size, bytes);
  }

  /// Numbers ranks over the whole case. In any set of them, the k-th on a device is the same rank.
  std::vector<Owner> owners_of(const PlaceList& ranks) {
    std::map<Device, std::size_t> turns;
    std::vector<Owner> owners;
    for (const Place& place : ranks.all()) {
      const auto known = rank_numbers_.try_emplace({place.device, turns[place.device]++}, rank_numbers_.size()).first;
      owners.push_back({place.device, known->second});
    }
    return owners;
  }

  void add_written_ends(const Node& node, bool exchange, std::vector<End>& ends) const {
    // Places joined by '+' are a list, which is how a name of `each` holds several.
    if (const auto parts = split(node.text, '+'); !exchange && std::ranges::all_of(parts, parser::looks_like_place)) {
      for (const auto part : parts)
        ends.push_back({parser::read_place(Node::scalar(std::string(part), node.where)), node.where});
    } else if (parser::looks_like_place(node.text)) {
      ends.push_back({parser::read_place(node), node.where});
    } else {
      ends.push_back({buffers_.read_range(node), node.where});
    }
  }

  [[nodiscard]] std::vector<End> resolved_ends(std::span<const EndSpec> side, const TransferSpec& spec,
                                               const Bindings& bindings) const {
    std::vector<End> ends;
    for (const EndSpec& end : side) {
      if (const auto* node = std::get_if<Node>(&end))
        add_written_ends(substitute(*node, bindings), !spec.exchange.empty(), ends);
      if (const auto* place = std::get_if<Place>(&end)) ends.push_back({*place, spec.where});
      if (const auto* range = std::get_if<ChunkRange>(&end)) ends.push_back({*range, spec.where});
    }
    return ends;
  }

  /// What its ranges of chunks and its own size say, which must agree.
  [[nodiscard]] std::optional<Bytes> stated_bytes(std::optional<Bytes> bytes, const std::vector<End>& ends) const {
    for (const End& end : ends) {
      const auto* range = std::get_if<ChunkRange>(&end.at);
      if (range == nullptr) continue;
      buffers_.check(*range, end.where);
      const auto length = buffers_.length(*range);
      if (length && bytes && length != bytes) {
        throw InputError(end.where, fmt::format("'{}' has {} bytes, and the transfer's size or other range has {}",
                                                to_string(*range), *length, *bytes));
      }
      if (length) bytes = length;
    }
    return bytes;
  }

  std::vector<Span> spans(const std::vector<End>& ends, Bytes offset, const Transfer& transfer, Pitch pitch) {
    const Shape* shape = transfer.shape.get();
    const std::string_view side = pitch == &Axis::from_pitch ? "from" : "to";
    std::vector<Span> result;
    for (const End& end : ends) {
      if (const auto* range = std::get_if<ChunkRange>(&end.at)) {
        result.push_back(
            buffers_.span(*range, offset, shape != nullptr ? shape->extent(pitch) : transfer.bytes, end.where));
        continue;
      }
      const std::string number = ends.size() > 1 ? std::to_string(result.size()) : "";
      result.push_back({result_.buffers.size(), offset});
      result_.buffers.push_back({fmt::format("{}.{}{}", transfer.name, side, number), std::get<Place>(end.at),
                                 offset + (shape != nullptr ? shape->footprint(pitch) : transfer.bytes), false});
    }
    return result;
  }

  /// The entries of one `each` answer to their name together, and are told apart in reports.
  void add_entry(const TransferSpec& spec, std::size_t number, const Bindings& bindings) {
    ListEntry entry{&spec, std::nullopt, result_.transfers.size(), 0, {}};
    if (spec.name) entry.name = substitute_name(*spec.name, bindings);
    for (const Node& name : spec.after)
      entry.after.push_back(Node::scalar(substitute_name(name, bindings), name.where));
    std::string label = entry.name.value_or(fmt::format("#{}", number));
    for (std::size_t i = point_->bindings.names.size(); i < bindings.names.size(); ++i)
      label += fmt::format("[{}={}]", bindings.names[i].first, bindings.names[i].second);

    const bool is_step = spec.compute || spec.is_pattern();
    const auto own = spec.settings.empty() && !is_step
                         ? nullptr
                         : std::make_shared<Amendment>(own_settings(*point_, spec, bindings));
    own_settings_.push_back(own);
    if (!is_step) {
      add_transfer(spec, label, bindings);
    } else if (const Case step = step_case(*point_, spec, *own, *topology_); spec.compute) {
      entry.owners = add_compute(spec, label, bindings, step);
    } else {
      entry.owners = add_pattern(label, step);
      entry.has_matrix = step.settings.matrix != nullptr;
    }
    entry.end = result_.transfers.size();
    for (TransferId id = entry.first; id < entry.end; ++id) result_.transfers[id].unnamed = !entry.name;
    if (entry.end > limits::kTransfers)
      throw InputError(spec.where, fmt::format("the case is over the limit of {} transfers", limits::kTransfers));
    if (entry.name || !entry.after.empty() || is_step) entries_.push_back(std::move(entry));
  }

  std::vector<Owner> computing_owners(const Node& on, const Case& step) {
    const std::string word = folded(on.text);
    if (!word.starts_with("rank")) return {{located(parser::read_place(on), *topology_).device, std::nullopt}};
    std::vector<Owner> owners = owners_of(step.ranks);
    if (owners.empty())
      throw InputError(on.where,
                       fmt::format("write '{}' itself after 'on', and not a name that stands for it", on.text));
    if (word == "ranks") return owners;
    if (const auto rank = to_unsigned(word.substr(4)); rank && *rank < owners.size()) return {owners[*rank]};
    throw InputError(on.where, fmt::format("a step is on a device, 'ranks', or rank0 to rank{}, not '{}'",
                                           owners.size() - 1, on.text));
  }

  std::vector<Owner> add_compute(const TransferSpec& spec, const std::string& label, const Bindings& bindings,
                                 const Case& step) {
    const Micros time = parser::read_duration(substitute(spec.compute.value_or(Node{}), bindings));
    const Node on = substitute(spec.on.value_or(Node{}), bindings);
    std::vector<Owner> owners = computing_owners(on, step);
    for (const auto& [device, rank] : owners) {
      if (device.is_disk()) throw InputError(on.where, "a disk cannot compute");
      const std::string name = owners.size() > 1 ? fmt::format("{}[rank{}]", label, rank.value_or(0)) : label;
      const std::size_t group = spec.group ? read_given_count(*spec.group, bindings, 0) : rank.value_or(0);
      result_.transfers.push_back(
          {name, Compute{device, time}, {}, {}, 0, {}, group, own_settings_.size() - 1, spec.where});
      if (spec.step) result_.transfers.back().step = read_given_count(*spec.step, bindings, 0);
      result_.transfers.back().background = step.settings.background;
    }
    return owners;
  }

  std::vector<Owner> add_pattern(const std::string& label, const Case& step) {
    if (++patterns_ > limits::kPatternSteps)
      throw InputError(step.where,
                       fmt::format("the case is over the limit of {} steps with a pattern", limits::kPatternSteps));
    Schedule own = pattern_schedule(step);
    pattern_steps_[own_settings_.size() - 1] = std::make_shared<const Case>(step);
    count_size(step.settings.size, step.settings);
    std::vector<Owner> owners = owners_of(step.ranks);
    const BufferId first_buffer = result_.buffers.size();
    const TransferId first_transfer = result_.transfers.size();
    for (Buffer& buffer : own.buffers) {
      buffer.name = fmt::format("step{}_{}", own_settings_.size(), buffer.name);
      if (buffer.rank) buffer.rank = owners[*buffer.rank].rank;
      result_.buffers.push_back(std::move(buffer));
    }
    for (Transfer& transfer : own.transfers) {
      transfer.name = label + "." + transfer.name;
      for (Span& span : transfer.from) span.buffer += first_buffer;
      for (Span& span : transfer.to) span.buffer += first_buffer;
      for (TransferId& earlier : transfer.after) earlier += first_transfer;
      transfer.group = owners[transfer.group].rank.value_or(0);
      transfer.entry = own_settings_.size() - 1;
      transfer.background = step.settings.background;
      result_.transfers.push_back(std::move(transfer));
    }
    if (step.settings.matrix) own.notes.clear();  // they speak of the row's size, which may be another step's
    for (const std::string& note : own.notes) {
      if (std::ranges::count(result_.notes, note) == 0) result_.notes.push_back(note);
    }
    note_placement(step.settings.ranks, step.ranks, *notes_);
    return owners;
  }

  void add_transfer(const TransferSpec& spec, const std::string& label, const Bindings& bindings) {
    const auto& own = own_settings_.back();
    const Settings& settings = own ? own->values : point_->settings;
    const auto sets = [&own](std::string_view key) { return own && own->sets(key); };
    if (frame_ != nullptr && sets("blocks"))
      throw InputError(spec.where, "with a 'goal', 'blocks' repeats the whole schedule, so set it on the test");
    if (frame_ != nullptr && (settings.background || settings.times > 1))
      throw InputError(spec.where,
                       "every transfer of a 'goal' is timed and done once, so 'background' and 'times' do not apply");
    const bool exchange = !spec.exchange.empty();
    const std::span<const EndSpec> pair = spec.exchange;
    const auto from = resolved_ends(exchange ? pair.first(1) : spec.from, spec, bindings);
    const auto to = resolved_ends(exchange ? pair.last(1) : spec.to, spec, bindings);
    const Bytes bytes = stated_bytes(stated_bytes(sets("size") ? std::optional(settings.size) : std::nullopt, from), to)
                            .value_or(frame_ != nullptr ? frame_->chunk_bytes : settings.size);
    Transfer transfer{label, {}, {}, {}, bytes, {}, 0, own_settings_.size() - 1, spec.where};
    if (exchange) transfer.operation = Transfer::Exchange{};
    count_size(bytes, settings);
    transfer.background = settings.background;
    // With a goal, the test's rows repeat the whole schedule, and its offsets are where its buffers start.
    const Axis rows = frame_ == nullptr || sets("rows") ? settings.rows : Axis{};
    const Axis planes = frame_ == nullptr || sets("planes") ? settings.planes : Axis{};
    const auto is_outgrown = [bytes](Bytes pitch) { return pitch != 0 && pitch < bytes; };
    if ((is_outgrown(rows.from_pitch) || is_outgrown(rows.to_pitch)) &&
        parser::find_assignment(*point_->overrides, "size") != nullptr)
      throw Unsupported("the size from --set is more than the pitch of its rows");
    give_shape(transfer, shape_of(bytes, rows, planes, spec.where));
    transfer.from =
        spans(from, frame_ == nullptr || sets("from_offset") ? settings.from_offset : 0, transfer, &Axis::from_pitch);
    transfer.to = spans(to, frame_ == nullptr || sets("to_offset") ? settings.to_offset : 0, transfer, &Axis::to_pitch);
    transfer.group =
        spec.group ? read_given_count(*spec.group, bindings, 0) : issuing_rank(result_, transfer, settings.by);
    if (spec.step) transfer.step = read_given_count(*spec.step, bindings, 0);
    if (settings.times > 1 && !spec.group) transfer.group = kFirstLoopGroup + transfer.entry;
    result_.transfers.push_back(std::move(transfer));
    if (settings.times > 1) add_turns(settings);
  }

  /// Does the last transfer again and again, each time after the one before and in its queue.
  void add_turns(const Settings& settings) {
    auto& transfers = result_.transfers;
    const Transfer first = transfers.back();
    if (blocks_of(settings).count > 1) throw Unsupported("a transfer cannot have both 'times' and blocks");
    if (transfers.size() + settings.times > limits::kTransfers)
      throw InputError(first.where,
                       fmt::format("with 'times', the case is over the limit of {} transfers", limits::kTransfers));
    for (const auto* side : {&first.from, &first.to}) {
      // Several transfers can share a buffer only by its name.
      for (const Span& span : *side) {
        Buffer& buffer = result_.buffers[span.buffer];
        if (!std::exchange(buffer.named, true)) buffer.name = fmt::format("reused{}", span.buffer);
      }
    }
    for (std::size_t turn = 1; turn < settings.times; ++turn) {
      Transfer& again = transfers.emplace_back(first);
      again.name += fmt::format("[{}]", turn);
      again.step += turn;
      again.after = {transfers.size() - 2};
    }
  }

  void reject_idle_size() const {
    const Assignment* size = parser::find_assignment(*point_->overrides, "size");
    const auto has_matrix = [this](const Transfer& transfer) {
      const auto step = pattern_steps_.find(transfer.entry);
      return transfer.compute() != nullptr || (step != pattern_steps_.end() && step->second->settings.matrix);
    };
    if (size != nullptr && !pattern_steps_.empty() && std::ranges::all_of(result_.transfers, has_matrix))
      throw InputError(
          size->where,
          fmt::format("the steps of test '{}' have a 'matrix', which gives every size; scale it with 'matrix_unit'",
                      point_->test));
  }

  void check_background() {
    const auto& transfers = result_.transfers;
    if (!result_.has_background()) return;
    if (std::ranges::all_of(transfers, &Transfer::background))
      throw InputError(transfers.front().where, "every transfer is 'background', so there is nothing to time");
    for (const Transfer& transfer : transfers) {
      const auto crosses = [&](TransferId earlier) { return transfers[earlier].background != transfer.background; };
      if (std::ranges::any_of(transfer.after, crosses))
        throw InputError(transfer.where, "'after' cannot order a background transfer and a timed one");
    }
    if (point_->settings.repeat > 1) throw Unsupported("'repeat' would wait for the background; use 'times'");
    if (!topology_->nodes.empty()) throw Unsupported("a background is for one machine; with --fleet it runs on each");
    result_.notes.emplace_back("background transfers run beside these, and the figures leave them out");
  }

  const SweepPoint* point_;
  const Topology* topology_;
  const GoalFrame* frame_;
  Notes* notes_;
  Schedule result_;
  std::vector<std::shared_ptr<const Amendment>> own_settings_;
  std::map<std::size_t, std::shared_ptr<const Case>> pattern_steps_;
  BufferTable buffers_;
  std::vector<ListEntry> entries_;  // that have a name, wait, or are steps
  std::map<std::pair<Device, std::size_t>, std::size_t> rank_numbers_;
  std::size_t patterns_ = 0;
};

}  // namespace

Amendment own_settings(const SweepPoint& point, const TransferSpec& spec, const Bindings& bindings) {
  Amendment own{{}, point.settings};
  for (const Assignment& assignment : spec.settings) {
    const std::string& name = assignment.key;
    // With a goal, these say which of the ranks' bytes it moves, and the test's mean something else.
    const bool locates =
        name == "size" || name == "from_offset" || name == "to_offset" || name == "rows" || name == "planes";
    const bool kept = point.settings.goal != Pattern::none ? locates : spec.keeps_size && name == "size";
    if (parser::find_assignment(*point.overrides, name) != nullptr && !kept) continue;
    own.keys.push_back(parser::find_key(name));
    const auto values = parser::values_of(substitute(assignment, bindings));
    if (values.size() > 1) throw InputError(assignment.where, fmt::format("a transfer's own '{}' cannot sweep", name));
    values.front()(own.values);
  }
  return own;
}

Case complete_case(const SweepPoint& point, const Topology& topology, const GoalFrame* frame) {
  if (is_replay(point)) return replay_case(point, topology);
  Case whole = static_cast<const Case&>(point);
  if (point.settings.pattern != Pattern::none) return whole;
  whole.listed = std::make_shared<const Listed>(ListReader(point, topology, frame, whole.notes).read());
  // With several sets of ranks, no one of them is the row's.
  const auto has_others = [&point](const auto& step) { return step.second->ranks != point.ranks; };
  if (std::ranges::any_of(whole.listed->patterns, has_others)) whole.ranks = {};
  return whole;
}

std::size_t issuing_rank(const Schedule& schedule, const Transfer& transfer, const WorkingEnd& by) {
  const bool pulls = by == WorkingEnd(Side::destination);
  for (const auto* side : {pulls ? &transfer.to : &transfer.from, pulls ? &transfer.from : &transfer.to}) {
    for (const Span& span : *side) {
      if (const auto rank = schedule.buffers[span.buffer].rank) return *rank;
    }
  }
  return 0;
}

}  // namespace xferlab::planner
