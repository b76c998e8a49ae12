#include "cases/listed.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "cases/placement.hpp"
#include "parser/keys.hpp"
#include "parser/values.hpp"

namespace xferlab {
namespace {

template <class Map>
std::vector<std::string> keys_of(const Map& map) {
  std::vector<std::string> keys;
  keys.reserve(map.size());
  for (const auto& entry : map) keys.push_back(entry.first);
  return keys;
}

class ListReader {
 public:
  ListReader(const SweepPoint& point, const Topology& topology) : point_(&point), topology_(&topology) {}

  Listed read() {
    const auto& specs = point_->written(&Body::transfers);
    if (specs.empty())
      throw InputError(point_->where, fmt::format("test '{}' needs a 'pattern' or 'transfers'", point_->test));
    for (const auto& spec : point_->written(&Body::buffers)) add_buffer(spec);
    for (std::size_t i = 0; i < specs.size(); ++i) {
      for (const auto& bindings : combinations(specs[i].each, point_->bindings, *topology_))
        add_transfer(specs[i], i + 1, bindings);
    }
    resolve_order();
    if (!result_.transfers.empty()) result_.size = reported_size();
    for (auto& buffer : result_.buffers) buffer.place = located(buffer.place, *topology_);
    return {std::move(result_), std::move(own_settings_)};
  }

 private:
  struct NamedBuffer {
    BufferId id = 0;
    Bytes chunk_bytes = 0;
    std::size_t chunks = 1;
  };
  struct NamedTransfers {
    const TransferSpec* spec = nullptr;
    std::vector<TransferId> ids;
  };

  /// The test's size, unless no transfer has it; then the largest.
  [[nodiscard]] Bytes reported_size() const {
    const auto& transfers = result_.transfers;
    if (std::ranges::find(transfers, point_->settings.size, &Transfer::bytes) != transfers.end())
      return point_->settings.size;
    return std::ranges::max_element(transfers, {}, &Transfer::bytes)->bytes;
  }

  void add_buffer(const BufferSpec& spec) {
    const auto bound = [this](const Node& node) { return substitute(node, point_->bindings); };
    const Bytes chunk_bytes = spec.size ? read_bytes(bound(*spec.size)) : point_->settings.size;
    const std::size_t chunks = spec.chunks ? read_count(bound(*spec.chunks), 1) : 1;
    if (chunk_bytes > limits::kSize / chunks) {
      throw InputError(spec.name.where,
                       fmt::format("the buffer is over the size limit of {}", format_size(limits::kSize)));
    }
    buffers_[spec.name.text] = {result_.buffers.size(), chunk_bytes, chunks};
    result_.buffers.push_back({spec.name.text, read_place(bound(spec.at)), chunk_bytes * chunks});
  }

  [[noreturn]] void reject_endpoint(const Node& node, const std::string& name) const {
    const std::string hint = suggestion(name, keys_of(buffers_));
    if (!hint.ends_with('?') && (buffers_.empty() || name.find_first_of("/0123456789") != std::string::npos))
      read_place(node);
    throw InputError(node.where, fmt::format("'{}' is neither a place nor a buffer of this test{}", name, hint));
  }

  /// "buffer", "buffer.chunk", and either with "+offset".
  [[nodiscard]] Span named_span(const Node& node, Bytes offset, Bytes bytes) const {
    const std::string_view text = node.text;
    const std::string_view chunk_text = text.substr(0, text.find('+'));
    const std::string name(trim(chunk_text.substr(0, chunk_text.find('.'))));
    const auto found = buffers_.find(name);
    if (found == buffers_.end()) reject_endpoint(node, name);
    const auto after = [&node](std::string_view part, char mark) {
      const auto at = part.find(mark);
      return Node::scalar(at == std::string_view::npos ? "0" : std::string(part.substr(at + 1)), node.where);
    };
    const NamedBuffer& buffer = found->second;
    const std::size_t chunk = read_count(after(chunk_text, '.'), 0);
    if (chunk >= buffer.chunks) {
      throw InputError(node.where, fmt::format("there is no chunk {}: buffer '{}' has {}, numbered from 0", chunk, name,
                                               counted(buffer.chunks, "chunk")));
    }
    const Span span{buffer.id, chunk * buffer.chunk_bytes + read_bytes(after(text, '+')) + offset};
    if (const Bytes room = result_.buffers[buffer.id].bytes; span.offset + bytes > room) {
      throw InputError(node.where, fmt::format("{} bytes at offset {} run past the end of buffer '{}', which has {}; "
                                               "give it more 'chunks' or a 'size'",
                                               bytes, span.offset, name, room));
    }
    return span;
  }

  std::vector<Span> spans(std::span<const Node> ends, const Bindings& bindings, Bytes offset, const Transfer& transfer,
                          std::string_view side) {
    std::vector<Span> result;
    std::vector<Node> nodes;
    for (const auto& end : ends) {
      // Places joined by '+' are a list, which is how a name of `each` holds several.
      const Node node = substitute(end, bindings);
      const auto parts = split(node.text, '+');
      if (transfer.exchange || !std::ranges::all_of(parts, looks_like_place)) {
        nodes.push_back(node);
        continue;
      }
      for (const auto part : parts) nodes.push_back(Node::scalar(std::string(part), node.where));
    }
    for (const auto& node : nodes) {
      if (!looks_like_place(node.text)) {
        result.push_back(named_span(node, offset, transfer.bytes));
        continue;
      }
      const std::string number = nodes.size() > 1 ? std::to_string(result.size()) : "";
      result.push_back({result_.buffers.size(), offset});
      result_.buffers.push_back(
          {fmt::format("{}.{}{}", transfer.name, side, number), read_place(node), offset + transfer.bytes, false});
    }
    return result;
  }

  /// Registers the name for `after`. The transfers of one `each` answer to it together, and are told apart in reports.
  std::string claim_name(const TransferSpec& spec, std::size_t number, const Bindings& bindings) {
    std::string name = spec.name ? substitute_name(*spec.name, bindings) : fmt::format("#{}", number);
    if (spec.name) {
      NamedTransfers& named = names_[name];
      if (named.spec != nullptr && named.spec != &spec) {
        throw InputError(spec.name->where, fmt::format("duplicate transfer name '{}', first given on line {}", name,
                                                       named.spec->where.line));
      }
      named.spec = &spec;
      named.ids.push_back(result_.transfers.size());
    }
    for (std::size_t i = point_->bindings.size(); i < bindings.size(); ++i) {
      name += fmt::format("[{}={}]", bindings[i].first, bindings[i].second);
    }
    return name;
  }

  void add_transfer(const TransferSpec& spec, std::size_t number, const Bindings& bindings) {
    const auto& own = own_settings_.emplace_back(
        spec.settings.empty() ? nullptr : std::make_shared<const Amendment>(own_settings(*point_, spec, bindings)));
    const Settings& settings = own ? own->values : point_->settings;
    const bool exchange = !spec.exchange.empty();
    const std::span<const Node> pair = spec.exchange;
    Transfer transfer{claim_name(spec, number, bindings), exchange,  {}, {}, settings.size, {}, 0,
                      result_.transfers.size(),           spec.where};
    transfer.from = spans(exchange ? pair.first(1) : spec.from, bindings, settings.from_offset, transfer, "from");
    transfer.to = spans(exchange ? pair.last(1) : spec.to, bindings, settings.to_offset, transfer, "to");
    if (spec.group) transfer.group = read_count(substitute(*spec.group, bindings), 0);
    for (const auto& name : spec.after) {
      waits_.emplace_back(result_.transfers.size(), Node::scalar(substitute_name(name, bindings), name.where));
    }
    result_.transfers.push_back(std::move(transfer));
  }

  void resolve_order() {
    for (const auto& [id, name] : waits_) {
      const auto found = names_.find(name.text);
      if (found == names_.end()) {
        throw InputError(name.where, fmt::format("there is no transfer named '{}'{}", name.text,
                                                 suggestion(name.text, keys_of(names_))));
      }
      auto& after = result_.transfers[id].after;
      after.insert(after.end(), found->second.ids.begin(), found->second.ids.end());
    }
  }

  const SweepPoint* point_;
  const Topology* topology_;
  Schedule result_;
  std::vector<std::shared_ptr<const Amendment>> own_settings_;
  std::map<std::string, NamedBuffer> buffers_;
  std::map<std::string, NamedTransfers> names_;
  std::vector<std::pair<TransferId, Node>> waits_;
};

}  // namespace

Amendment own_settings(const SweepPoint& point, const TransferSpec& spec, const Bindings& bindings) {
  Amendment own{{}, point.settings};
  for (const auto& [name, value] : spec.settings) {
    if (find_assignment(*point.overrides, name) != nullptr && !(spec.keeps_size && name == "size")) continue;
    const Key& key = *own.keys.emplace_back(find_key(name));
    const auto values = sweep_values(key, substitute(value, bindings));
    if (values.size() > 1) throw InputError(value.where, fmt::format("a transfer's own '{}' cannot sweep", name));
    key.read(values.front(), own.values);
  }
  return own;
}

Case complete_case(const SweepPoint& point, const Topology& topology) {
  Case whole = static_cast<const Case&>(point);
  if (point.settings.pattern == Pattern::none)
    whole.listed = std::make_shared<const Listed>(ListReader(point, topology).read());
  return whole;
}

}  // namespace xferlab
