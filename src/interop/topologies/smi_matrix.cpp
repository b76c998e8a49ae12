#include "interop/topologies/smi_matrix.hpp"

#include <fmt/format.h>
#include <algorithm>
#include <set>
#include <span>

#include "base/text.hpp"
#include "interop/topologies/gpu_hosts.hpp"
#include "interop/topologies/smi_lines.hpp"
#include "model/limits.hpp"

namespace xferlab::interop {
namespace {

/// From the nearest to the farthest on PCIe. NVLink hides where two GPUs are on it.
enum class Nearness : std::uint8_t { self, pix, pxb, phb, node, sys, nvlink };

constexpr auto keywords(Nearness /*tag*/) {
  using enum Nearness;
  return std::array{Keyword{self, "x"},    Keyword{pix, "pix"}, Keyword{pxb, "pxb"}, Keyword{phb, "phb"},
                    Keyword{node, "node"}, Keyword{sys, "sys"}, Keyword{sys, "soc"}};
}

struct SmiCell {
  Nearness nearness = Nearness::self;
  std::size_t nvlinks = 0;

  bool operator==(const SmiCell&) const = default;
};

struct SmiRow {
  std::string name;
  std::vector<SmiCell> cells;
  SourceLocation where = {};
  bool lost_a_tab = false;
  std::vector<std::string> affinities = {};
  std::string processors = {};
  std::optional<std::size_t> numa_node = {};
  std::optional<std::size_t> memory_node = {};  // a GPU's own memory is a NUMA node beside Grace
};

constexpr const char* kLostTab = "was a tab lost?";

/// A copy from a terminal may lose tabs, as in NIC0NIC1. `first_length` measures the first of such a word's parts.
template <class Length>
std::vector<std::string> unglued(std::span<const std::string> words, const Length& first_length) {
  constexpr std::size_t kLongestPart = 64;
  std::vector<std::string> parts;
  for (std::string_view word : words) {
    while (!word.empty()) {
      const std::size_t length = std::min(word.size(), first_length(lower_case(word.substr(0, kLongestPart))));
      parts.emplace_back(word.substr(0, length));
      word.remove_prefix(length);
    }
  }
  return parts;
}

bool is_digit_at(std::string_view word, std::size_t i) { return i < word.size() && word[i] >= '0' && word[i] <= '9'; }

std::size_t heading_length(std::string_view word) {
  for (std::size_t i = 1; i < word.size(); ++i) {
    if (!is_digit_at(word, i - 1)) continue;
    for (const auto* next : {"gpu", "nic", "mlx", "cpu"}) {
      if (word.substr(i).starts_with(next)) return i;
    }
  }
  return std::string_view::npos;
}

std::size_t cell_length(std::string_view word) {
  for (const auto& keyword : keywords(Nearness{})) {
    if (word.starts_with(keyword.word)) return std::string_view(keyword.word).size();
  }
  if (word.starts_with("n/a")) return 3;
  // NV180-15 stays whole, since it may be NV18 and 0-15, or NV1 and 80-15.
  const std::size_t start = word.starts_with("nv") ? 2 : 0;
  return is_digit_at(word, start) ? word.find_first_not_of("0123456789-,", start) : std::string_view::npos;
}

/// The words of a line after a device's name, if it starts with that.
std::optional<std::vector<std::string>> words_after_name(const SmiLine& line, std::string_view name) {
  if (!lower_case(line.words.front()).starts_with(lower_case(name)) || is_digit_at(line.words.front(), name.size()))
    return std::nullopt;
  std::vector<std::string> words = line.words;
  words.front().erase(0, name.size());
  std::erase(words, "");
  return words;
}

SmiCell read_smi_cell(const std::string& word, const SourceLocation& where) {
  if (const auto nearness = keyword_value<Nearness>(word)) return {*nearness};
  const std::size_t links = lower_case(word).starts_with("nv") ? to_unsigned(word.substr(2)).value_or(0) : 0;
  if (links == 0 || links > limits::kDumpLanes)
    throw InputError(where, fmt::format("expected X, NV1 to NV{}, PIX, PXB, PHB, NODE or SYS, not '{}'; {}",
                                        limits::kDumpLanes, printable(word), kLostTab));
  return {Nearness::nvlink, links};
}

/// In "0-31,64-95"; 0 if it is no such list.
std::size_t count_processors(std::string_view list) {
  std::size_t count = 0;
  for (const auto range : split(list, ',')) {
    const auto first = to_unsigned(range.substr(0, range.find('-')));
    const auto last = to_unsigned(range.substr(range.find('-') + 1));
    if (!first || !last || *first > *last || *last > limits::kCount) return 0;
    count += *last - *first + 1;
  }
  return count;
}

class SmiMatrix {
 public:
  explicit SmiMatrix(const parser::Source& source) : source_(source), lines_(smi_lines(source)) {
    const auto starts_matrix = [](const SmiLine& line) { return line.squeezed().starts_with("gpu0x"); };
    const auto first = std::ranges::find_if(lines_, starts_matrix);
    if (first == lines_.end())
      throw InputError({source},
                       "expected NCCL's XML, the output of 'nvidia-smi topo -m' with its row 'GPU0 X ...', or that of "
                       "'rocm-smi --showtopo' or 'amd-smi topology' with its table of link types");
    if (first == lines_.begin() || !std::prev(first)->squeezed().starts_with("gpu0"))
      throw InputError(first->where, "expected the matrix's headings, from GPU0 on, in one line above this one");
    if (const auto second = std::find_if(first + 1, lines_.end(), starts_matrix); second != lines_.end())
      throw InputError(second->where, "this is a second matrix, and a dump describes one machine");
    read_headings({std::prev(first)->where, unglued(std::prev(first)->words, heading_length)});
    for (std::size_t i = 0; i < rows_.size(); ++i) {
      const auto line = first + static_cast<std::ptrdiff_t>(i);
      const auto words = line != lines_.end() ? words_after_name(*line, rows_[i].name) : std::nullopt;
      if (!words) refuse_missing_row((line == lines_.end() ? lines_.back() : *line).where, printable(rows_[i].name));
      read_row(i, *words, line->where);
    }
    read_affinities();
  }

  [[nodiscard]] Topology topology() const {
    Topology topology;
    topology.gpus.resize(gpus_);
    add_hosts(topology);
    add_links(topology);
    for (std::size_t i = gpus_; i < rows_.size(); ++i) add_nic(i, topology);
    add_paths(topology);
    return topology;
  }

 private:
  void read_headings(const SmiLine& line) {
    std::size_t i = 0;
    for (; i < line.words.size() && !line.has(i, "cpu") && !line.has(i, "numa") && !line.has(i, "gpu"); ++i) {
      if (gpus_ == i && line.has(i, to_string(gpu(i)))) {
        ++gpus_;
      } else if (lower_case(line.words[i]).starts_with("gpu")) {
        throw InputError(line.where, fmt::format("the heading '{}' is out of order", printable(line.words[i])));
      }
      rows_.push_back({line.words[i], {}});
      if (std::max(gpus_, rows_.size() - gpus_) > limits::kDumpDevices)
        throw InputError(line.where,
                         fmt::format("a dump may have at most {0} GPUs and {0} NICs", limits::kDumpDevices));
    }
    const std::string all = line.squeezed();
    for (const auto* heading : {"cpuaffinity", "numaaffinity", "numaid"})
      affinities_ += all.find(heading) != std::string::npos ? 1U : 0U;
  }

  void read_row(std::size_t index, const std::vector<std::string>& as_written, const SourceLocation& where) {
    SmiRow& row = rows_[index];
    const std::vector<std::string> words = unglued(as_written, cell_length);
    if (words.size() < rows_.size() || words.size() > rows_.size() + affinities_)
      throw InputError(where, fmt::format("the row of {} has {}, but the headings name {}; {}", printable(row.name),
                                          counted(words.size(), "cell"), counted(rows_.size(), "device"), kLostTab));
    for (std::size_t i = 0; i < rows_.size(); ++i) {
      const SmiCell cell = row.cells.emplace_back(read_smi_cell(words[i], where));
      const auto refuse = [&](const char* cause) {
        throw InputError(where, fmt::format("{} to {}: {}", printable(row.name), printable(rows_[i].name), cause));
      };
      if ((cell.nearness == Nearness::self) != (i == index)) refuse("X belongs on the diagonal, and only there");
      if (i < index && cell != rows_[i].cells[index]) refuse("this differs from the cell for the other direction");
      if (cell.nvlinks != 0 && std::max(i, index) >= gpus_) refuse("only GPUs have NVLinks");
    }
    row.affinities.assign(words.begin() + std::ssize(rows_), words.end());
    row.where = where;
    row.lost_a_tab = words.size() != as_written.size();
  }

  void read_affinities() {
    constexpr std::size_t kWithMemoryNode = 3;
    const bool has_memory_nodes = std::ranges::any_of(rows_, [](const SmiRow& row) {
      return row.affinities.size() == kWithMemoryNode && to_unsigned(row.affinities.back());
    });
    for (SmiRow& row : rows_) {
      std::span rest(row.affinities);
      if (rest.empty()) continue;
      if (has_memory_nodes) row.memory_node = to_unsigned(rest.back());
      // The list of processors is blank if the container has none of them.
      if (rest.size() == affinities_ || (!has_memory_nodes && !to_unsigned(rest.front()))) {
        if (count_processors(rest.front()) != 0) row.processors = rest.front();
        rest = rest.subspan(1);
      }
      // Grace lists its GPUs' memory after its own node. Elsewhere a range is no answer.
      if (!rest.empty())
        row.numa_node = to_unsigned(rest.front().substr(0, rest.front().find_first_of(has_memory_nodes ? ",-" : ",")));
    }
    // A NUMA node may be blank. But 0-150 is 0-15 and 0 if its row has lost other tabs, or other rows have a node.
    const bool has_nodes = std::ranges::any_of(rows_, [](const SmiRow& row) { return row.numa_node.has_value(); });
    for (const SmiRow& row : rows_) {
      if (!row.processors.empty() && !row.numa_node && row.affinities.size() < affinities_ &&
          (row.lost_a_tab || has_nodes))
        throw InputError(row.where, fmt::format("the row of {} has no NUMA node after '{}'; {}", printable(row.name),
                                                row.processors, kLostTab));
    }
  }

  [[nodiscard]] Nearness between(std::size_t a, std::size_t b) const { return rows_[a].cells[b].nearness; }

  void add_hosts(Topology& topology) const {
    std::vector<std::size_t> nodes;
    for (const auto& row : std::span(rows_).first(gpus_)) {
      if (row.numa_node) nodes.push_back(*row.numa_node);
    }
    if (nodes.size() != gpus_) {
      nodes = inferred_nodes(gpus_, [this](std::size_t a, std::size_t b) {
        return between(a, b) == Nearness::sys || rows_[a].processors != rows_[b].processors;
      });
      topology.warnings.push_back(
          fmt::format("{} does not give every GPU's NUMA node, so its hosts follow from SYS and the CPU affinities",
                      source_->name));
    }
    add_hosts_of_gpus(topology, nodes);
    for (std::size_t i = 0; i < gpus_; ++i) {
      const std::size_t nearest = topology.gpus[i].nearest_host.value_or(0);
      std::size_t& cores = topology.hosts[nearest].cores;
      cores = std::max(cores, count_processors(rows_[i].processors));
      const auto& memory = rows_[i].memory_node;
      if (memory && std::ranges::count(nodes, *memory) == 0) topology.gpus[i].links.push_back(c2c_link(nearest));
    }
  }

  [[nodiscard]] bool has_nvswitch() const {
    constexpr std::size_t kLargestMesh = 4;
    // More than any GPU has cannot be pairs. That tells a switch when only a few of its GPUs show, or one is degraded.
    constexpr std::size_t kMostNvlinks = 18;
    std::set<std::size_t> counts;
    for (std::size_t i = 0; i < gpus_; ++i) {
      std::size_t total = 0;
      for (std::size_t j = 0; j < gpus_; ++j) {
        total += rows_[i].cells[j].nvlinks;
        if (i != j) counts.insert(rows_[i].cells[j].nvlinks);
      }
      if (total > kMostNvlinks) return true;
    }
    return gpus_ > kLargestMesh && counts.size() == 1 && !counts.contains(0);
  }

  void add_links(Topology& topology) const {
    const bool switched = has_nvswitch();
    for (std::size_t i = 0; i < gpus_; ++i) {
      GpuInfo& info = topology.gpus[i];
      for (std::size_t j = 0; j < gpus_; ++j) {
        if (i == j) continue;
        const std::size_t nvlinks = rows_[i].cells[j].nvlinks;
        Link& link = info.links.emplace_back(Link{gpu(j), nvlinks == 0 ? LinkKind::pcie : LinkKind::nvlink});
        if (nvlinks != 0) link.lanes = switched ? 0 : nvlinks;
        if (switched) info.switch_links = std::max(info.switch_links, nvlinks);
      }
    }
  }

  void add_nic(std::size_t index, Topology& topology) const {
    NicInfo& nic = topology.nics.emplace_back();
    nic.name = rows_[index].name;
    const std::string label = lower_case(nic.name) + ":";
    for (const auto& line : lines_) {
      if (line.words.size() == 2 && line.has(0, label)) nic.name = line.words[1];
    }
    nic.name = printable(nic.name);
    const auto to_gpus = std::span(rows_[index].cells).first(gpus_);
    const auto nearest = std::ranges::min_element(to_gpus, {}, &SmiCell::nearness);
    if (nearest->nearness != Nearness::sys)
      nic.nearest_host = topology.gpus[static_cast<std::size_t>(nearest - to_gpus.begin())].nearest_host;
  }

  /// For each device, the first of all that a chain of cells, none farther than `reach`, joins it to.
  [[nodiscard]] std::vector<std::size_t> groups(Nearness reach) const {
    std::vector<std::size_t> group;
    for (std::size_t i = 0; i < rows_.size(); ++i) {
      group.push_back(i);
      for (std::size_t j = 0; j < i; ++j) {
        const auto [low, high] = std::minmax({group[i], group[j]});
        if (between(i, j) <= reach && low != high) std::ranges::replace(group, high, low);
      }
    }
    return group;
  }

  /// PXB is a switch, within which PIX is a further one.
  void add_paths(Topology& topology) const {
    const auto outer = groups(Nearness::pxb);
    const auto inner = groups(Nearness::pix);
    std::map<std::pair<Nearness, std::size_t>, std::size_t> numbers;
    for (std::size_t i = 0; i < rows_.size(); ++i) {
      PciPath& path = i < gpus_ ? topology.gpus[i].pci_path : topology.nics[i - gpus_].pci_path;
      const auto add_switch = [&](Nearness level, std::size_t group) {
        path.push_back({fmt::format("switch{}", numbers.try_emplace({level, group}, numbers.size()).first->second)});
      };
      const auto neighbours = std::ranges::count(inner, inner[i]);
      if (std::ranges::count(outer, outer[i]) > neighbours) add_switch(Nearness::pxb, outer[i]);
      if (neighbours > 1) add_switch(Nearness::pix, inner[i]);
      path.push_back({i < gpus_ ? to_string(gpu(i)) : nic_name(i - gpus_)});
    }
  }

  parser::Source source_;
  std::vector<SmiLine> lines_;
  std::vector<SmiRow> rows_;  // the GPUs, and then the NICs
  std::size_t gpus_ = 0;
  std::size_t affinities_ = 0;  // columns after the devices'
};

}  // namespace

Topology read_smi_matrix(const parser::Source& source) { return SmiMatrix(source).topology(); }

}  // namespace xferlab::interop
