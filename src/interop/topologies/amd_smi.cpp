#include "interop/topologies/amd_smi.hpp"

#include <fmt/format.h>
#include <algorithm>

#include "base/text.hpp"
#include "interop/topologies/gpu_hosts.hpp"
#include "interop/topologies/smi_lines.hpp"
#include "parser/documents/document.hpp"
#include "parser/documents/map_reader.hpp"
#include "parser/documents/values.hpp"

namespace xferlab::interop {
namespace {

enum class AmdTable : std::uint8_t { link_type, weight, hops, access, bandwidth };

/// Titles are in lower case, with only their letters.
struct AmdTableNames {
  AmdTable table;
  std::string_view rocm_title;
  std::string_view amd_title;
  std::string_view rocm_key;  // before "between DRM devices"
  std::string_view amd_key;
};

constexpr auto kAmdTables = std::to_array<AmdTableNames>({
    {AmdTable::link_type, "linktypebetweentwogpus", "linktypetable", "type", "link_type"},
    {AmdTable::weight, "weightbetweentwogpus", "weighttable", "weight", "weight"},
    {AmdTable::hops, "hopsbetweentwogpus", "hopstable", "hops", "num_hops"},
    {AmdTable::access, "linkaccessibilitybetweentwogpus", "accesstable", "accessibility", "link_status"},
    {AmdTable::bandwidth, "bandwidth", "numabwtable", "bandwidth", "bandwidth"},
});

/// What either tool says, in either form. GPUs are known by their place in `names`.
struct AmdFacts {
  std::vector<std::string> names;  // "gpu3", or a PCI address
  std::map<std::tuple<AmdTable, std::size_t, std::size_t>, Node> cells;
  std::map<std::string, std::size_t> numa_nodes;  // by "gpu3"

  std::size_t place_of(const std::string& name, const SourceLocation& where) {
    const auto place = static_cast<std::size_t>(std::ranges::find(names, name) - names.begin());
    if (place == limits::kDumpDevices)
      throw InputError(where, fmt::format("a dump may have at most {} GPUs", limits::kDumpDevices));
    if (place == names.size()) names.push_back(name);
    return place;
  }

  void add(AmdTable table, std::size_t from, std::size_t to, const Node& cell) {
    const std::string text = lower_case(cell.text);
    const auto [entry, fresh] = cells.try_emplace({table, from, to}, Node::scalar(text, cell.where));
    if (!fresh) throw InputError(cell.where, "this link is given twice, and a dump describes one machine");
  }

  /// rocm-smi's JSON has only one direction of each pair.
  [[nodiscard]] const Node* find(AmdTable table, std::size_t from, std::size_t to) const {
    auto found = cells.find({table, from, to});
    if (found == cells.end()) found = cells.find({table, to, from});
    return found != cells.end() && !found->second.text.empty() && found->second.text != "n/a" ? &found->second
                                                                                              : nullptr;
  }

  /// Of a range, its upper end. 0 if the tool does not say.
  [[nodiscard]] std::uint64_t number(AmdTable table, std::size_t from, std::size_t to) const {
    const Node* cell = find(table, from, to);
    if (cell == nullptr) return 0;
    const auto value = to_unsigned(split(cell->text, '-').back());
    if (!value) throw InputError(cell->where, fmt::format("expected a number or N/A, not '{}'", printable(cell->text)));
    return *value;
  }
};

std::string letters_of(std::string text) {
  std::erase_if(text, [](char c) { return c < 'a' || c > 'z'; });
  return text;
}

bool is_pci_address(std::string_view word) {
  return std::ranges::count(word, ':') == 2 && word.rfind('.') + 2 == word.size();
}

bool names_amd_gpu(const std::string& word) {
  return is_pci_address(word) || (lower_case(word).starts_with("gpu") && to_unsigned(word.substr(3)));
}

/// The lines after a table's title.
void read_amd_table(AmdTable table, std::span<const SmiLine> lines, const SourceLocation& title, AmdFacts& facts) {
  if (lines.empty() || !std::ranges::all_of(lines.front().words, names_amd_gpu))
    throw InputError(lines.empty() ? title : lines.front().where,
                     "expected the table's headings, which name each GPU, in the line below its title");
  const SmiLine& headings = lines.front();
  const std::size_t known = facts.names.size();
  std::vector<std::size_t> places;
  places.reserve(headings.words.size());
  for (const auto& word : headings.words) places.push_back(facts.place_of(lower_case(word), headings.where));
  if (known != 0 && (facts.names.size() != known || places.size() != known))
    throw InputError(headings.where, "this table names other GPUs than the one before it");
  for (std::size_t row = 0; row < places.size(); ++row) {
    const SmiLine& line = lines[std::min(row + 1, lines.size() - 1)];
    const std::string name = printable(headings.words[row]);
    if (row + 1 == lines.size() || !line.has(0, facts.names[places[row]])) refuse_missing_row(line.where, name);
    if (line.words.size() != places.size() + 1)
      throw InputError(line.where, fmt::format("the row of {} has {}, but the headings name {}", name,
                                               counted(line.words.size() - 1, "cell"), counted(places.size(), "GPU")));
    for (std::size_t column = 0; column < places.size(); ++column)
      facts.add(table, places[row], places[column], Node::scalar(line.words[column + 1], line.where));
  }
}

/// The first number in the text, as in "gpu[3]" or "card3", as a GPU's name.
std::string numbered_gpu(std::string_view text) {
  constexpr std::string_view kDecimals = "0123456789";
  text.remove_prefix(std::min(text.size(), text.find_first_of(kDecimals)));
  return "gpu" + std::string(text.substr(0, text.find_first_not_of(kDecimals)));
}

AmdFacts amd_text_facts(const parser::Source& source) {
  AmdFacts facts;
  const std::vector<SmiLine> lines = smi_lines(source);
  std::string section;  // amd-smi static has one for each GPU, and may go on to NICs
  for (std::size_t i = 0; i < lines.size(); ++i) {
    const std::string text = lines[i].squeezed();
    const std::string letters = letters_of(text);
    for (const AmdTableNames& names : kAmdTables) {
      if (letters == names.amd_title ||
          (letters == names.rocm_title && (names.table != AmdTable::bandwidth || text.starts_with('='))))
        read_amd_table(names.table, std::span(lines).subspan(i + 1), lines[i].where, facts);
    }
    if (text.starts_with("gpu:")) section = numbered_gpu(text);
    const auto node = to_unsigned(std::string_view(text).substr(text.rfind(':') + 1));
    if (node && letters == "gputopologynumanode") facts.numa_nodes[numbered_gpu(text)] = *node;
    if (node && letters == "node" && !section.empty()) facts.numa_nodes.try_emplace(section, *node);
  }
  return facts;
}

void read_amd_smi_json(const Node& gpus, AmdFacts& facts) {
  const auto place_of = [&facts](const Node& item) {
    parser::MapReader map(item, "a GPU of amd-smi topology");
    return facts.place_of(lower_case(parser::read_text(map.need("bdf"), "a PCI address")), item.where);
  };
  for (const Node& item : gpus.items) place_of(item);
  for (const Node& item : gpus.items) {
    for (const Node& link : parser::MapReader(item, "a GPU of amd-smi topology").need("links").items) {
      parser::MapReader map(link, "a link");
      for (const AmdTableNames& names : kAmdTables) {
        if (const Node* cell = map.find(names.amd_key)) facts.add(names.table, place_of(item), place_of(link), *cell);
      }
    }
  }
}

/// Its keys are sentences: "(Topology) Link type between DRM devices 0 and 1".
void read_rocm_smi_json(const Node& root, AmdFacts& facts) {
  constexpr std::size_t kFromTheEnd = 7;  // to the word before "between"
  std::vector<std::tuple<AmdTable, std::string, std::string, const Node*>> cells;
  for (std::size_t i = 0; i < root.keys.size(); ++i) {
    const Node& section = root.items[i];
    for (std::size_t j = 0; j < section.keys.size(); ++j) {
      const std::string key = lower_case(section.keys[j].text);
      const Node& value = section.items[j];
      const auto node = to_unsigned(value.text);
      if (node && key == "(topology) numa node") facts.numa_nodes[numbered_gpu(root.keys[i].text)] = *node;
      const auto words = split(key, ' ');
      if (words.size() < kFromTheEnd || key.find(" between drm devices ") == std::string::npos) continue;
      const auto* const names =
          std::ranges::find(kAmdTables, words[words.size() - kFromTheEnd], &AmdTableNames::rocm_key);
      if (names == kAmdTables.end()) continue;
      const auto& [table, from, to, cell] =
          cells.emplace_back(names->table, numbered_gpu(words[words.size() - 3]), numbered_gpu(words.back()), &value);
      for (const auto& name : {from, to}) facts.place_of(name, cell->where);
    }
  }
  // By number, since keys have no order.
  std::ranges::sort(facts.names, {}, [](const std::string& name) { return std::pair(name.size(), name); });
  for (const auto& [table, from, to, cell] : cells)
    facts.add(table, facts.place_of(from, cell->where), facts.place_of(to, cell->where), *cell);
  // A lone GPU is in no pair.
  if (facts.names.empty() && facts.numa_nodes.size() == 1) facts.names = {facts.numa_nodes.begin()->first};
}

AmdFacts amd_json_facts(const parser::Source& source) {
  AmdFacts facts;
  const Node root = parser::parse_json(source);
  if (root.is_list()) {
    read_amd_smi_json(root, facts);
  } else {
    read_rocm_smi_json(root, facts);
  }
  return facts;
}

/// Nothing if the GPUs have no access to each other.
std::optional<Link> amd_link(const AmdFacts& facts, std::size_t from, std::size_t to, const parser::Source& source) {
  const std::string pair = printable(fmt::format("{} to {}", facts.names[from], facts.names[to]));
  const Node* access = facts.find(AmdTable::access, from, to);
  if (access != nullptr && (access->text == "disabled" || access->text == "false")) return std::nullopt;
  const Node* type = facts.find(AmdTable::link_type, from, to);
  if (type == nullptr)
    throw InputError({source}, fmt::format("{}: the link type is missing; save the whole output of 'rocm-smi "
                                           "--showtopo' or 'amd-smi topology'",
                                           pair));
  if (type->text != "xgmi" && type->text != "pcie")
    throw InputError(type->where, fmt::format("{}: expected XGMI or PCIE, not '{}'", pair, printable(type->text)));
  if (const Node* back = facts.find(AmdTable::link_type, to, from); back == nullptr || back->text != type->text)
    throw InputError(type->where, fmt::format("{}: this differs from the cell for the other direction", pair));
  if (type->text == "pcie") return Link{gpu(to), LinkKind::pcie};

  // A virtual machine gives every pair a rate of 0, and otherwise that marks a pair with no link of its own.
  const std::uint64_t rate = facts.number(AmdTable::bandwidth, from, to);
  bool has_rates = rate != 0;
  for (std::size_t other = 0; !has_rates && other < facts.names.size(); ++other)
    has_rates = facts.number(AmdTable::bandwidth, from, other) != 0;
  const std::uint64_t weight = facts.number(AmdTable::weight, from, to);
  return Link{.to = gpu(to),
              .kind = LinkKind::xgmi,
              .whole_lines = true,
              .lanes = std::min(rate / kXgmiLaneRate, limits::kDumpLanes),
              .relayed = weight != 0 ? is_relayed_xgmi(weight) : has_rates && rate == 0};
}

void add_amd_hosts(const AmdFacts& facts, const parser::Source& source, Topology& topology) {
  constexpr std::uint64_t kHopsOverTwoSockets = 3;
  std::vector<std::size_t> nodes;
  for (std::size_t i = 0; i < facts.names.size(); ++i) {
    const auto found = facts.numa_nodes.find(is_pci_address(facts.names[i]) ? to_string(gpu(i)) : facts.names[i]);
    if (found != facts.numa_nodes.end()) nodes.push_back(found->second);
  }
  if (nodes.size() != facts.names.size()) {
    nodes = inferred_nodes(facts.names.size(), [&facts](std::size_t a, std::size_t b) {
      return facts.number(AmdTable::hops, a, b) >= kHopsOverTwoSockets;
    });
    topology.warnings.push_back(fmt::format(
        "{} does not give every GPU's NUMA node, so GPUs share a host unless they are 3 hops apart; the "
        "text of 'rocm-smi --showtopo' has the nodes, as has that of 'amd-smi topology; amd-smi static --numa'",
        source->name));
  }
  add_hosts_of_gpus(topology, nodes);
}

/// Partitions of one GPU differ only in the function of their address, and weigh less than a hop.
bool has_partitions(const AmdFacts& facts) {
  constexpr std::uint64_t kWithinAPackage = 13;
  const auto device_of = [](std::string_view name) { return name.substr(0, name.find('.')); };
  return facts.names.size() > 1 && (facts.number(AmdTable::weight, 0, 1) == kWithinAPackage ||
                                    device_of(facts.names[0]) == device_of(facts.names[1]));
}

}  // namespace

std::optional<Topology> read_amd_smi(const parser::Source& source) {
  const std::size_t key = source->text.find_first_not_of("[{ \t\n");
  const bool is_json = key != std::string::npos && source->text[key] == '"' && source->text.find('{') < key;
  const AmdFacts facts = is_json ? amd_json_facts(source) : amd_text_facts(source);
  if (facts.names.empty()) return std::nullopt;
  Topology topology;
  for (std::size_t from = 0; from < facts.names.size(); ++from) {
    GpuInfo& info = topology.gpus.emplace_back();
    if (is_pci_address(facts.names[from])) info.pci_address = printable(facts.names[from]);
    for (std::size_t to = 0; to < facts.names.size(); ++to) {
      if (const auto link = to != from ? amd_link(facts, from, to, source) : std::nullopt) info.links.push_back(*link);
    }
  }
  add_amd_hosts(facts, source, topology);
  if (has_partitions(facts))
    topology.warnings.push_back(
        fmt::format("{} lists partitions of GPUs, and each of them gets the rates of a whole one", source->name));
  return topology;
}

}  // namespace xferlab::interop
