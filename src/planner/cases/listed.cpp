#include "planner/cases/listed.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "parser/assignments.hpp"
#include "parser/documents/values.hpp"
#include "parser/keys.hpp"
#include "planner/cases/placement.hpp"
#include "planner/cases/replay.hpp"

namespace xferlab::planner {
namespace {

/// Above the groups that people write and those of blocks, so that each transfer's turns get a queue of their own.
constexpr std::size_t kFirstLoopGroup = 20'000'000;

class ListReader {
 public:
  ListReader(const SweepPoint& point, const Topology& topology, const GoalFrame* frame)
      : point_(&point), topology_(&topology), frame_(frame), buffers_(point, frame, result_) {}

  Listed read() {
    const auto& specs = point_->written(&Body::transfers);
    if (specs.empty())
      throw InputError(point_->where, fmt::format("test '{}' needs a 'pattern' or 'transfers'", point_->test));

    for (std::size_t i = 0; i < specs.size(); ++i) {
      for (const auto& bindings : combinations(specs[i].each, point_->bindings, *topology_))
        add_transfer(specs[i], i + 1, bindings);
    }
    resolve_order();
    check_background();
    if (!result_.transfers.empty()) result_.size = frame_ != nullptr ? frame_->size : reported_size();
    if (frame_ != nullptr) result_.notes = frame_->notes;
    for (auto& buffer : result_.buffers) buffer.place = located(buffer.place, *topology_);
    return {std::move(result_), std::move(own_settings_)};
  }

 private:
  struct NamedTransfers {
    const TransferSpec* spec = nullptr;
    std::vector<TransferId> ids;
  };

  /// An end with its `$names` replaced.
  struct End {
    std::variant<Place, ChunkRange> at;
    SourceLocation where;
  };

  /// The test's size, unless no timed transfer has it; then the largest.
  [[nodiscard]] Bytes reported_size() const {
    Bytes largest = 0;
    for (const Transfer& transfer : result_.transfers) {
      if (transfer.background) continue;
      if (transfer.bytes == point_->settings.size) return transfer.bytes;
      largest = std::max(largest, transfer.bytes);
    }
    return largest;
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

  [[nodiscard]] std::vector<End> bound_ends(std::span<const EndSpec> side, const TransferSpec& spec,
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

  std::vector<Span> spans(const std::vector<End>& ends, Bytes offset, const Transfer& transfer, std::string_view side) {
    std::vector<Span> result;
    for (const End& end : ends) {
      if (const auto* range = std::get_if<ChunkRange>(&end.at)) {
        result.push_back(buffers_.span(*range, offset, transfer.bytes, end.where));
        continue;
      }
      const std::string number = ends.size() > 1 ? std::to_string(result.size()) : "";
      result.push_back({result_.buffers.size(), offset});
      result_.buffers.push_back({fmt::format("{}.{}{}", transfer.name, side, number), std::get<Place>(end.at),
                                 offset + transfer.bytes, false});
    }
    return result;
  }

  /// Registers the name for `after`. The transfers of one `each` answer to it together, and are told apart in reports.
  std::string claim_name(const TransferSpec& spec, std::size_t number, const Bindings& bindings, std::size_t times) {
    std::string name = spec.name ? substitute_name(*spec.name, bindings) : fmt::format("#{}", number);
    if (spec.name) {
      NamedTransfers& named = names_[name];
      if (named.spec != nullptr && named.spec != &spec) {
        throw InputError(spec.name->where, fmt::format("duplicate transfer name '{}', first given on line {}", name,
                                                       named.spec->where.line));
      }
      named.spec = &spec;
      named.ids.push_back(result_.transfers.size() + times - 1);
    }
    for (std::size_t i = point_->bindings.names.size(); i < bindings.names.size(); ++i) {
      name += fmt::format("[{}={}]", bindings.names[i].first, bindings.names[i].second);
    }
    return name;
  }

  void add_transfer(const TransferSpec& spec, std::size_t number, const Bindings& bindings) {
    const auto& own = own_settings_.emplace_back(
        spec.settings.empty() ? nullptr : std::make_shared<const Amendment>(own_settings(*point_, spec, bindings)));
    const Settings& settings = own ? own->values : point_->settings;
    const auto sets = [&own](std::string_view key) {
      return own && std::ranges::count(own->keys, key, &Key::name) != 0;
    };
    if (frame_ != nullptr && sets("blocks"))
      throw InputError(spec.where, "with a 'goal', 'blocks' repeats the whole schedule, so set it on the test");
    if (frame_ != nullptr && (settings.background || settings.times > 1))
      throw InputError(spec.where,
                       "every transfer of a 'goal' is timed and done once, so 'background' and 'times' do not apply");
    const bool exchange = !spec.exchange.empty();
    const std::span<const EndSpec> pair = spec.exchange;
    const auto from = bound_ends(exchange ? pair.first(1) : spec.from, spec, bindings);
    const auto to = bound_ends(exchange ? pair.last(1) : spec.to, spec, bindings);
    const Bytes bytes = stated_bytes(stated_bytes(sets("size") ? std::optional(settings.size) : std::nullopt, from), to)
                            .value_or(frame_ != nullptr ? frame_->chunk_bytes : settings.size);
    Transfer transfer{claim_name(spec, number, bindings, settings.times),
                      exchange,
                      {},
                      {},
                      bytes,
                      {},
                      0,
                      own_settings_.size() - 1,
                      spec.where};
    transfer.background = settings.background;
    // With a goal, the test's offsets are where its buffers start.
    transfer.from = spans(from, frame_ == nullptr || sets("from_offset") ? settings.from_offset : 0, transfer, "from");
    transfer.to = spans(to, frame_ == nullptr || sets("to_offset") ? settings.to_offset : 0, transfer, "to");
    transfer.group = spec.group ? bound_count(*spec.group, bindings, 0) : issuing_rank(result_, transfer, settings.by);
    if (spec.step) transfer.step = bound_count(*spec.step, bindings, 0);
    for (const auto& name : spec.after) {
      waits_.emplace_back(result_.transfers.size(), Node::scalar(substitute_name(name, bindings), name.where));
    }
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

  [[noreturn]] void reject_awaited(const Node& name) const {
    std::vector<std::string> known;
    known.reserve(names_.size());
    for (const auto& entry : names_) known.push_back(entry.first);
    throw InputError(name.where,
                     fmt::format("there is no transfer named '{}'{}", name.text, suggestion(name.text, known)));
  }

  void resolve_order() {
    std::size_t pairs = 0;
    for (const auto& [id, name] : waits_) {
      const auto found = names_.find(name.text);
      if (found == names_.end()) reject_awaited(name);
      pairs += found->second.ids.size();
      if (pairs > limits::kDependencies)
        throw InputError(name.where,
                         fmt::format("'after' is over the limit of {} pairs of transfers", limits::kDependencies));
      auto& after = result_.transfers[id].after;
      after.insert(after.end(), found->second.ids.begin(), found->second.ids.end());
    }
  }

  const SweepPoint* point_;
  const Topology* topology_;
  const GoalFrame* frame_;
  Schedule result_;
  std::vector<std::shared_ptr<const Amendment>> own_settings_;
  BufferTable buffers_;
  std::map<std::string, NamedTransfers> names_;
  std::vector<std::pair<TransferId, Node>> waits_;
};

}  // namespace

Amendment own_settings(const SweepPoint& point, const TransferSpec& spec, const Bindings& bindings) {
  Amendment own{{}, point.settings};
  for (const Assignment& assignment : spec.settings) {
    const std::string& name = assignment.key;
    // With a goal, these say which of the ranks' bytes it moves, and the test's mean something else.
    const bool locates = name == "size" || name == "from_offset" || name == "to_offset";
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
  if (point.settings.pattern == Pattern::none)
    whole.listed = std::make_shared<const Listed>(ListReader(point, topology, frame).read());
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
