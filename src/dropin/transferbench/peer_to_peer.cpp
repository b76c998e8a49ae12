// `p2p`: each pair of NUMA nodes and GPUs alone, one way and then both ways at once.

#include <fmt/format.h>

#include <array>
#include <map>

#include "dropin/transferbench/modes.hpp"
#include "dropin/transferbench/rates.hpp"

namespace xferlab::dropin::tb {
namespace {

class PeerToPeer {
 public:
  explicit PeerToPeer(Request& request)
      : devices_(read_devices(request)),
        by_dma_(request.variables.flag("USE_GPU_DMA", false, "1 has a GPU's copy engines work, and 0 a kernel")),
        pulls_(request.variables.flag("USE_REMOTE_READ", false, "1 has the destination work, and 0 the source")),
        size_(request.size),
        layout_(request.layout) {
    const auto& gpus = request.topology->gpus;
    const std::size_t all_units = by_dma_ || gpus.empty() ? 1 : gpus.front().compute_units;
    gpu_workers_ = request.variables.count("NUM_GPU_SE", all_units, 1, kMostBlocks, "blocks of a GPU's transfer");
    host_workers_ = request.variables.count("NUM_CPU_SE", 4, 1, kMostBlocks, "threads of a CPU's transfer");
    const std::size_t mode =
        request.variables.count("P2P_MODE", 0, 0, 2, "1 is one way, 2 both ways, and 0 each of those");
    if (mode != 2) two_way_passes_.push_back(false);
    if (mode != 1) two_way_passes_.push_back(true);
  }

  [[nodiscard]] std::vector<Test> tests(const Topology& topology) const {
    std::vector<Test> all;
    for (const bool two_way : two_way_passes_) {
      for (const Memory& from : devices_) {
        for (const Memory& to : devices_) {
          // A two-way pair is one measurement, whichever end is named first.
          if (!runs(from, to, two_way) || (two_way && to.device < from.device)) continue;
          Test& test = all.emplace_back(named_test(test_name(from, to, two_way)));
          add_copy(test, from, to, topology);
          if (two_way) add_copy(test, to, from, topology);
        }
      }
    }
    return all;
  }

  Reply operator()(const Results& results) const {
    std::string text = fmt::format("Bytes Per Direction{}{}\n", layout_.separator(), size_);
    for (const bool two_way : two_way_passes_) {
      Averages averages;
      text += heading(two_way);
      for (const Memory& from : devices_) text += rows(results, from, two_way, averages);
      if (!layout_.csv && is_complete(results)) text += averages_text(averages, two_way);
    }
    if (!can_copy(devices_.front(), devices_.back()) || !can_copy(devices_.back(), devices_.front())) {
      text +=
          "[WARN] xferlab's CPU threads cannot reach GPU memory, so those pairs were not measured. Their cells are N/A "
          "and their average is 0.00\n";
    }
    return {text};
  }

 private:
  struct Average {
    double sum = 0;
    std::size_t count = 0;
  };
  /// For each kind of source and destination that has a pair, whether or not that can run.
  using Averages = std::map<std::pair<DeviceKind, DeviceKind>, Average>;

  [[nodiscard]] bool can_copy(const Memory& from, const Memory& to) const {
    const Memory& other = pulls_ ? from : to;
    return (pulls_ ? to : from).device.is_gpu() || other.device.is_host() || other.letter == 'M';
  }

  [[nodiscard]] bool runs(const Memory& one, const Memory& other, bool two_way) const {
    return can_copy(one, other) && (!two_way || (one.device != other.device && can_copy(other, one)));
  }

  static std::string test_name(const Memory& from, const Memory& to, bool two_way) {
    if (!two_way) return fmt::format("{}-to-{}", to_string(from.device), to_string(to.device));
    return fmt::format("{}-and-{}", to_string(std::min(from.device, to.device)),
                       to_string(std::max(from.device, to.device)));
  }

  void add_copy(Test& test, const Memory& from, const Memory& to, const Topology& topology) const {
    const Device by = (pulls_ ? to : from).device;
    const char on_gpu = by_dma_ ? 'D' : 'G';
    add_transfer(test, fmt::format("{} {}{} {}", from.word(), by.is_gpu() ? on_gpu : 'C', by.index, to.word()),
                 topology, by.is_gpu() ? gpu_workers_ : host_workers_);
  }

  [[nodiscard]] bool is_first_gpu(const Memory& memory) const {
    return memory.device == gpu(0) && devices_.front().device.is_host();
  }

  [[nodiscard]] std::string line(const std::string& label, const std::vector<std::string>& cells) const {
    const std::string_view comma = layout_.csv ? "," : "";
    std::string text = fmt::format("{:>12}{}", label, comma);
    for (std::size_t i = 0; i < cells.size(); ++i)
      text += fmt::format("{}{:>10}{}", is_first_gpu(devices_[i]) ? "   " : "", cells[i], comma);
    return text + '\n';
  }

  [[nodiscard]] std::string heading(bool two_way) const {
    std::vector<std::string> labels;
    labels.reserve(devices_.size());
    for (const Memory& memory : devices_) labels.push_back(memory.label());
    const char* one_way = pulls_ ? "SRC\\EXE+DST" : "SRC+EXE\\DST";
    return fmt::format("{}directional copy peak bandwidth GB/s [{}] (GPU-Executor: {})\n", two_way ? "Bi" : "Uni",
                       pulls_ ? "Remote read / Local write" : "Local read / Remote write", by_dma_ ? "DMA" : "GFX") +
           line(two_way ? "SRC\\DST" : one_way, labels);
  }

  /// Out, back and both.
  std::array<std::string, 3> cells(const Results& results, const Memory& from, const Memory& to, bool two_way,
                                   Average& average) const {
    const CaseResult* result = measured_case(results.cases, test_name(from, to, two_way));
    if (result == nullptr) {
      const std::string word(runs(from, to, two_way) ? kNoFigure : "N/A");
      return {word, word, word};
    }
    double out = transfer_rate(result->transfers.front());
    double back = two_way ? transfer_rate(result->transfers.back()) : 0;
    if (two_way && to.device < from.device) std::swap(out, back);
    average.sum += out + back;
    average.count += result->transfers.size();
    return {fmt::format("{:.2f}", out), fmt::format("{:.2f}", back), fmt::format("{:.2f}", out + back)};
  }

  std::string rows(const Results& results, const Memory& from, bool two_way, Averages& averages) const {
    std::array<std::vector<std::string>, 3> lines;
    for (const Memory& to : devices_) {
      Average diagonal;
      Average& average = from.device == to.device ? diagonal : averages[{from.device.kind, to.device.kind}];
      const auto own = cells(results, from, to, two_way, average);
      for (std::size_t i = 0; i < own.size(); ++i) lines.at(i).push_back(own.at(i));
    }
    std::string text = (is_first_gpu(from) ? "\n" : "") + line(from.label() + "  ->", lines[0]);
    if (!two_way) return text;
    return text + line(from.label() + " <- ", lines[1]) + line(from.label() + " <->", lines[2]) +
           (&from == &devices_.back() ? "" : "\n");
  }

  /// Parsers count along this line to GPU->GPU, and need a number in each column before it.
  static std::string averages_text(const Averages& averages, bool two_way) {
    std::string text = fmt::format("{:25}  CPU->CPU  CPU->GPU  GPU->CPU  GPU->GPU\nAverages (During {:>6}):", "",
                                   two_way ? "BiDir" : "UniDir");
    for (const DeviceKind from : {DeviceKind::host, DeviceKind::gpu}) {
      for (const DeviceKind to : {DeviceKind::host, DeviceKind::gpu}) {
        const auto found = averages.find({from, to});
        if (found == averages.end()) {
          text += fmt::format("{:>10}", "N/A");
          continue;
        }
        const auto [sum, count] = found->second;
        text += fmt::format("{:10.2f}", count == 0 ? 0 : sum / static_cast<double>(count));
      }
    }
    return text + "\n\n";
  }

  std::vector<Memory> devices_;
  bool by_dma_;
  bool pulls_;
  Bytes size_;
  Layout layout_;
  std::size_t gpu_workers_ = 0;
  std::size_t host_workers_ = 0;
  std::vector<bool> two_way_passes_;
};

}  // namespace

Errand peer_to_peer(Request& request) {
  const PeerToPeer preset(request);
  std::vector<Test> tests = preset.tests(*request.topology);
  if (tests.empty()) throw InputError("p2p has no pair to measure among these devices");
  shape_kernels(tests, request);
  return preset_errand(std::move(tests), request, Figures::transfers, preset);
}

}  // namespace xferlab::dropin::tb
