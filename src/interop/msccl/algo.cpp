#include "interop/msccl/algo.hpp"

#include <fmt/format.h>
#include <algorithm>
#include <map>
#include <tuple>

#include "base/text.hpp"
#include "model/limits.hpp"
#include "parser/documents/map_reader.hpp"
#include "parser/documents/values.hpp"
#include "parser/documents/xml.hpp"

namespace xferlab::interop::msccl {
namespace {

struct StepType {
  std::string_view word;
  bool receives = false;
  bool reads_source = false;
  bool reads_destination = false;
  bool stores = false;
  bool sends = false;
};

constexpr auto kStepTypes = std::to_array<StepType>({
    {.word = "s", .reads_source = true, .sends = true},
    {.word = "r", .receives = true, .stores = true},
    {.word = "rcs", .receives = true, .stores = true, .sends = true},
    {.word = "rrc", .receives = true, .reads_source = true, .stores = true},
    {.word = "rrs", .receives = true, .reads_source = true, .sends = true},
    {.word = "rrcs", .receives = true, .reads_source = true, .stores = true, .sends = true},
    {.word = "cpy", .reads_source = true, .stores = true},
    {.word = "re", .reads_source = true, .reads_destination = true, .stores = true},
    {.word = "nop"},
});

/// Chunks of the input and output of all GPUs; and those that all steps touch.
constexpr std::size_t kMostChunks = 4'000'000;

const StepType& read_step_type(const Node& node) {
  const auto* found = std::ranges::find(kStepTypes, folded(node.text), &StepType::word);
  if (found != kStepTypes.end()) return *found;
  throw InputError(node.where,
                   fmt::format("a step's type is s, r, rcs, rrc, rrs, rrcs, cpy, re or nop, not '{}'", node.text));
}

Pattern read_collective(const Node& node) {
  std::string word = folded(node.text);
  std::erase(word, '_');
  if (word == "allgather") return Pattern::all_gather;
  if (word == "alltoall") return Pattern::all_to_all;
  if (word == "reducescatter") return Pattern::reduce_scatter;
  if (word == "allreduce") return Pattern::all_reduce;
  throw InputError(
      node.where,
      fmt::format("coll '{}' cannot be checked; allgather, alltoall, reducescatter and allreduce can", node.text));
}

/// An element's attributes share its location, so messages name them.
std::size_t number_in(parser::MapReader& map, std::string_view key, std::size_t least = 0,
                      std::size_t most = limits::kCount) {
  const Node& node = map.need(key);
  const auto number = to_unsigned(trim(node.text));
  if (number && *number >= least && *number <= most) return *number;
  throw InputError(node.where, fmt::format("'{}' must be from {} to {}, not '{}'", key, least, most, node.text));
}

/// Nothing for -1.
std::optional<std::size_t> optional_number_in(parser::MapReader& map, std::string_view key,
                                              std::size_t most = limits::kCount) {
  return trim(map.need(key).text) == "-1" ? std::nullopt : std::optional(number_in(map, key, 0, most));
}

/// The children of one name, in the order of an attribute that numbers them from 0. Others are skipped, as by RCCL.
std::vector<const parser::XmlElement*> numbered(const parser::XmlElement& parent, const std::string& name,
                                                std::string_view key) {
  std::vector<const parser::XmlElement*> elements(
      static_cast<std::size_t>(std::ranges::count(parent.children, name, &parser::XmlElement::name)));
  for (const auto& child : parent.children) {
    if (child.name != name) continue;
    parser::MapReader map(child.attributes, "<" + name + ">");
    const std::size_t number = number_in(map, key);
    if (number >= elements.size() || elements[number] != nullptr) {
      throw InputError(child.attributes.where,
                       fmt::format("{} {} is repeated or follows a gap: the {} here must be numbered from 0 to {}",
                                   name, number, counted(elements.size(), name), elements.size() - 1));
    }
    elements[number] = &child;
  }
  return elements;
}

class AlgoReader {
 public:
  Algo read(const parser::XmlElement& root) {
    read_header(root);
    const auto gpus = numbered(root, "gpu", "id");
    if (gpus.size() != algo_.gpus)
      throw InputError(algo_.where,
                       fmt::format("ngpus is {}, and the file has {}", algo_.gpus, counted(gpus.size(), "gpu")));
    for (gpu_ = 0; gpu_ < gpus.size(); ++gpu_) read_gpu(*gpus[gpu_]);
    for (const auto& [route, channel] : channels_) match(route, channel);
    return std::move(algo_);
  }

 private:
  using Route = std::tuple<std::size_t, std::size_t, std::size_t>;  // from, to and channel

  struct Channel {
    std::vector<StepId> sends;
    std::vector<StepId> receives;
  };

  struct Wait {
    StepId waiter = 0;
    std::size_t block = 0;
    std::size_t number = 0;
  };

  struct Block {
    StepId first = 0;
    std::size_t steps = 0;
    std::size_t announced = 0;  // up to the last step that has `hasdep`
  };

  [[noreturn]] static void reject(const Step& step, const std::string& cause) {
    throw InputError(step.where, step.name() + " " + cause);
  }

  void read_header(const parser::XmlElement& root) {
    algo_.where = root.attributes.where;
    if (root.name != "algo")
      throw InputError(
          algo_.where,
          fmt::format("XML as a description is an MSCCL schedule, which starts with <algo>, not <{}>", root.name));
    parser::MapReader map(root.attributes, "<algo>");
    const Node* name = map.find("name");
    algo_.name = name != nullptr && !trim(name->text).empty() ? name->text : "msccl";
    algo_.collective = read_collective(map.need("coll"));
    algo_.gpus = number_in(map, "ngpus", 2, limits::kRanks);
    algo_.in_place = number_in(map, "inplace", 0, 1) == 1;
    const std::size_t chunks = number_in(map, "nchunksperloop", 1);
    if (chunks * algo_.gpus > kMostChunks)
      throw InputError(algo_.where, fmt::format("ngpus times nchunksperloop is over the limit of {}", kMostChunks));
    if (algo_.collective != Pattern::all_reduce && chunks % algo_.gpus != 0)
      throw InputError(algo_.where,
                       fmt::format("nchunksperloop, {}, cannot be shared among {} GPUs", chunks, algo_.gpus));
    algo_.input_chunks = algo_.collective == Pattern::all_gather ? chunks / algo_.gpus : chunks;
    algo_.output_chunks = algo_.collective == Pattern::reduce_scatter ? chunks / algo_.gpus : chunks;
  }

  void read_gpu(const parser::XmlElement& element) {
    parser::MapReader map(element.attributes, "<gpu>");
    scratch_chunks_ = number_in(map, "s_chunks");
    blocks_.clear();
    waits_.clear();
    for (const parser::XmlElement* block : numbered(element, "tb", "id")) read_block(*block);
    for (const Wait& wait : waits_) resolve(wait);
    // TE-CCL leaves a GPU's own chunks to these.
    for (const auto& child : element.children) {
      if (child.name != "copy") continue;
      parser::MapReader copy(child.attributes, "<copy>");
      algo_.copies.push_back({gpu_, number_in(copy, "i_off", 0, algo_.input_chunks - 1),
                              number_in(copy, "o_off", 0, algo_.output_chunks - 1)});
    }
  }

  void read_block(const parser::XmlElement& element) {
    parser::MapReader map(element.attributes, "<tb>");
    const auto to = optional_number_in(map, "send", algo_.gpus - 1);
    const auto from = optional_number_in(map, "recv", algo_.gpus - 1);
    const std::size_t channel = number_in(map, "chan");
    blocks_.push_back({algo_.steps.size()});
    for (const parser::XmlElement* child : numbered(element, "step", "s")) {
      const StepType& type = read_step(*child);
      const Step& step = algo_.steps.back();
      if (type.sends && (!to || to == gpu_)) reject(step, "sends, and its tb has no other GPU as 'send'");
      if (type.receives && (!from || from == gpu_)) reject(step, "receives, and its tb has no other GPU as 'recv'");
      if (type.sends && to) join(channels_[{gpu_, *to, channel}].sends);
      if (type.receives && from) join(channels_[{*from, gpu_, channel}].receives);
    }
  }

  /// Adds the latest step to one end of a channel.
  void join(std::vector<StepId>& end) const {
    const Step& step = algo_.steps.back();
    if (!end.empty() && algo_.steps[end.back()].block != step.block)
      reject(step, fmt::format("shares its peer and channel with tb {}, so their messages have no order",
                               algo_.steps[end.back()].block));
    end.push_back(algo_.steps.size() - 1);
  }

  const StepType& read_step(const parser::XmlElement& element) {
    parser::MapReader map(element.attributes, "<step>");
    const StepType& type = read_step_type(map.need("type"));
    Block& block = blocks_.back();
    Step& step = algo_.steps.emplace_back();
    step.gpu = gpu_;
    step.block = blocks_.size() - 1;
    step.number = block.steps++;
    step.where = element.attributes.where;
    if (type.stores || type.sends) step.count = number_in(map, "cnt", 1);
    touched_ += step.count;
    if (touched_ > kMostChunks) reject(step, fmt::format("takes the steps over the limit of {} chunks", kMostChunks));
    if (type.stores) step.store = read_address(map, step, "dstbuf", "dstoff");
    if (type.reads_destination && step.store) step.reads.push_back(*step.store);
    if (type.reads_source) step.reads.push_back(read_address(map, step, "srcbuf", "srcoff"));
    if (const auto other = optional_number_in(map, "depid"))
      waits_.push_back({algo_.steps.size() - 1, *other, number_in(map, "deps")});
    if (map.find("hasdep") != nullptr && number_in(map, "hasdep", 0, 1) == 1) block.announced = block.steps;
    return type;
  }

  Address read_address(parser::MapReader& map, const Step& step, const char* buffer_key, const char* offset_key) const {
    const std::string word = folded(map.need(buffer_key).text);
    if (word != "i" && word != "o" && word != "s")
      reject(step, fmt::format("has {} '{}', which is not i, o or s", buffer_key, word));
    const Area unless_scratch = word == "i" ? Area::input : Area::output;
    const Area area = word == "s" ? Area::scratch : unless_scratch;
    const std::size_t room =
        std::array{algo_.input_chunks, algo_.output_chunks, scratch_chunks_}.at(static_cast<std::size_t>(area));
    const std::size_t chunk = number_in(map, offset_key);
    if (chunk + step.count > room) {
      reject(step, fmt::format("reaches {}, past the end of buffer '{}', which has {}",
                               chunk_name(gpu_, {area, chunk + step.count - 1}), word, counted(room, "chunk")));
    }
    return algo_.address(gpu_, area, chunk);
  }

  void resolve(const Wait& wait) {
    Step& step = algo_.steps[wait.waiter];
    const std::string awaited = fmt::format("waits for tb {} step {}", wait.block, wait.number);
    if (wait.block >= blocks_.size() || wait.number >= blocks_[wait.block].steps)
      reject(step, awaited + ", which its GPU does not have");
    step.awaited = blocks_[wait.block].first + wait.number;
    if (wait.number >= blocks_[wait.block].announced && algo_.warnings.empty())
      algo_.warnings.push_back(fmt::format("{}: warning: {} {}, which lacks 'hasdep', so MSCCL itself would hang",
                                           to_string(step.where), step.name(), awaited));
  }

  void match(const Route& route, const Channel& channel) {
    const auto& [from, to, number] = route;
    const auto& [sends, receives] = channel;
    if (sends.size() > receives.size())
      reject(algo_.steps[sends[receives.size()]],
             fmt::format("sends a message that gpu {} never receives on channel {}", to, number));
    if (sends.size() < receives.size())
      reject(algo_.steps[receives[sends.size()]],
             fmt::format("waits for a message that gpu {} never sends on channel {}", from, number));
    for (std::size_t i = 0; i < sends.size(); ++i) {
      const Step& sender = algo_.steps[sends[i]];
      Step& receiver = algo_.steps[receives[i]];
      receiver.sender = sends[i];
      if (sender.count != receiver.count)
        reject(receiver, fmt::format("receives {}, and {} sends it {}", counted(receiver.count, "chunk"), sender.name(),
                                     sender.count));
    }
  }

  Algo algo_;
  std::map<Route, Channel> channels_;
  std::size_t touched_ = 0;
  // Of the GPU that is being read.
  std::size_t gpu_ = 0;
  std::size_t scratch_chunks_ = 0;
  std::vector<Block> blocks_;
  std::vector<Wait> waits_;
};

}  // namespace

std::string Step::name() const { return fmt::format("gpu {} tb {} step {}", gpu, block, number); }

Address Algo::address(std::size_t gpu, Area area, std::size_t chunk) const {
  if (!in_place || area == Area::scratch) return {area, chunk};
  const std::size_t own = area == Area::input ? input_chunks : output_chunks;
  return {input_chunks > output_chunks ? Area::input : Area::output,
          own < std::max(input_chunks, output_chunks) ? gpu * own + chunk : chunk};
}

std::vector<StepId> Algo::causes(StepId id) const {
  const Step& step = steps[id];
  std::vector<StepId> result;
  if (step.awaited) result.push_back(*step.awaited);
  if (step.number > 0) result.push_back(id - 1);
  if (step.sender) result.push_back(*step.sender);
  return result;
}

Algo read_algo(const parser::Source& source) { return AlgoReader().read(parser::parse_xml(source)); }

std::string chunk_name(std::size_t gpu, Address address) { return to_string(chunk_at(gpu, address)); }

ChunkRange chunk_at(std::size_t gpu, Address address) {
  constexpr std::array kNames{"in", "out", "tmp"};
  return {kNames.at(static_cast<std::size_t>(address.area)) + std::to_string(gpu), address.chunk};
}

}  // namespace xferlab::interop::msccl
