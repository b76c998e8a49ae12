#include "parser/dumps/smi_matrix.hpp"

#include <fmt/format.h>
#include <algorithm>
#include <set>

#include "model/limits.hpp"
#include "model/text.hpp"
#include "parser/pasted_text.hpp"

namespace xferlab {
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

struct SmiLine {
  SourceLocation where;
  std::vector<std::string> words;

  [[nodiscard]] bool has(std::size_t i, std::string_view word) const {
    return i < words.size() && lower_case(words[i]) == word;
  }
};

struct SmiRow {
  std::string name;
  std::vector<SmiCell> cells;
  std::string processors = {};
  std::optional<std::size_t> numa_node = {};
};

std::vector<std::string> smi_words(std::string_view line) {
  const std::string plain = plain_line(line);
  const auto words = words_of(plain);
  return {words.begin(), words.end()};
}

SmiCell read_smi_cell(const std::string& word, const SourceLocation& where) {
  if (const auto nearness = keyword_value<Nearness>(word)) return {*nearness};
  const std::size_t links = lower_case(word).starts_with("nv") ? to_unsigned(word.substr(2)).value_or(0) : 0;
  if (links == 0 || links > limits::kDumpLanes)
    throw InputError(where, fmt::format("expected X, NV1 to NV{}, PIX, PXB, PHB, NODE or SYS, not '{}'",
                                        limits::kDumpLanes, printable(word)));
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
  explicit SmiMatrix(const Source& source) : source_(source) {
    int number = 0;
    for (const auto text : split(source->text, '\n')) {
      const SourceLocation where{source, ++number, 1};
      SmiLine line{where, smi_words(text)};
      if (!line.words.empty()) lines_.push_back(std::move(line));
    }
    const auto starts_matrix = [](const SmiLine& line) { return line.has(0, "gpu0") && line.has(1, "x"); };
    const auto first = std::ranges::find_if(lines_, starts_matrix);
    if (first == lines_.end())
      throw InputError({source},
                       "expected NCCL's XML, or the output of 'nvidia-smi topo -m' with its row 'GPU0 X ...'");
    if (first == lines_.begin() || !std::prev(first)->has(0, "gpu0"))
      throw InputError(first->where, "expected the matrix's headings, from GPU0 on, in one line above this one");
    if (const auto second = std::find_if(first + 1, lines_.end(), starts_matrix); second != lines_.end())
      throw InputError(second->where, "this is a second matrix, and a dump describes one machine");
    read_headings(*std::prev(first));
    for (std::size_t i = 0; i < rows_.size(); ++i) {
      const auto line = first + static_cast<std::ptrdiff_t>(i);
      if (line == lines_.end() || !line->has(0, lower_case(rows_[i].name)))
        throw InputError((line == lines_.end() ? lines_.back() : *line).where,
                         fmt::format("expected the row of {}; is the matrix cut short, or are its lines wrapped?",
                                     printable(rows_[i].name)));
      read_row(i, *line);
    }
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
    for (; i < line.words.size(); ++i) {
      if (line.has(i, "affinity") || line.has(i, "id")) ++affinities_;
    }
  }

  void read_row(std::size_t index, const SmiLine& line) {
    SmiRow& row = rows_[index];
    if (line.words.size() <= rows_.size() || line.words.size() > 1 + rows_.size() + affinities_)
      throw InputError(line.where,
                       fmt::format("the row of {} has {}, but the headings name {}", printable(row.name),
                                   counted(line.words.size() - 1, "cell"), counted(rows_.size(), "device")));
    for (std::size_t i = 0; i < rows_.size(); ++i) {
      const SmiCell cell = row.cells.emplace_back(read_smi_cell(line.words[i + 1], line.where));
      const auto refuse = [&](const char* cause) {
        throw InputError(line.where, fmt::format("{} to {}: {}", printable(row.name), printable(rows_[i].name), cause));
      };
      if ((cell.nearness == Nearness::self) != (i == index)) refuse("X belongs on the diagonal, and only there");
      if (i < index && cell != rows_[i].cells[index]) refuse("this differs from the cell for the other direction");
      if (cell.nvlinks != 0 && std::max(i, index) >= gpus_) refuse("only GPUs have NVLinks");
    }
    auto rest = std::span(line.words).subspan(1 + rows_.size());
    // The list of processors is blank if the container has none of them.
    if (!rest.empty() && (rest.size() == affinities_ || !to_unsigned(rest.front()))) {
      if (count_processors(rest.front()) != 0) row.processors = rest.front();
      rest = rest.subspan(1);
    }
    // Grace lists its GPUs' memory after its own node. A range is no answer.
    if (!rest.empty()) row.numa_node = to_unsigned(split(rest.front(), ',').front());
  }

  [[nodiscard]] Nearness between(std::size_t a, std::size_t b) const { return rows_[a].cells[b].nearness; }

  /// For want of NUMA nodes: GPUs are together unless their processors differ or SYS parts them.
  [[nodiscard]] std::vector<std::size_t> inferred_nodes() const {
    std::vector<std::size_t> nodes;
    for (std::size_t i = 0; i < gpus_; ++i) {
      std::set<std::size_t> others;
      for (std::size_t j = 0; j < i; ++j) {
        if (between(i, j) == Nearness::sys || rows_[i].processors != rows_[j].processors) others.insert(nodes[j]);
      }
      std::size_t node = 0;
      while (others.contains(node)) ++node;
      nodes.push_back(node);
    }
    return nodes;
  }

  void add_hosts(Topology& topology) const {
    std::vector<std::size_t> nodes;
    for (const auto& row : std::span(rows_).first(gpus_)) {
      if (row.numa_node) nodes.push_back(*row.numa_node);
    }
    if (nodes.size() != gpus_) {
      nodes = inferred_nodes();
      topology.warnings.push_back(
          fmt::format("{} does not give every GPU's NUMA node, so its hosts follow from SYS and the CPU affinities",
                      source_->name));
    }
    for (const std::size_t node : std::set(nodes.begin(), nodes.end())) {
      HostInfo& info = topology.hosts.emplace_back();
      info.os_index = node;
      for (std::size_t i = 0; i < gpus_; ++i) {
        if (nodes[i] != node) continue;
        topology.gpus[i].nearest_host = topology.hosts.size() - 1;
        info.cores = std::max(info.cores, count_processors(rows_[i].processors));
      }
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

  Source source_;
  std::vector<SmiLine> lines_;
  std::vector<SmiRow> rows_;  // the GPUs, and then the NICs
  std::size_t gpus_ = 0;
  std::size_t affinities_ = 0;  // columns after the devices'
};

}  // namespace

Topology read_smi_matrix(const Source& source) { return SmiMatrix(source).topology(); }

}  // namespace xferlab
