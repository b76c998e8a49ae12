#include <fmt/format.h>

#include <algorithm>

#include "api/copies/batch.hpp"
#include "api/copies/page_indices.hpp"
#include "api/public_errors.hpp"
#include "base/text.hpp"
#include "xferlab/copy.hpp"

namespace xferlab::api {

class Pages::State {
 public:
  State(const std::vector<Array>& to, const std::vector<Array>& from) : pools_(to, from) {
    if (const auto gpu = pools_.route.gpu()) faults_.emplace(*gpu);
  }

  [[nodiscard]] Receipt copy(copies::PageChoice pages, const CopyOptions& options, LayerRange layers) const {
    if (pages.count == 0 || layers.begin == layers.end) return {};
    const copies::Choice choice = choose(pages, options, layers);
    if (choice.way == copies::Way::kernel) {
      copies::CallStream stream(pools_.route.gpu().value_or(0), options);
      if (has_kernel_for(stream)) {
        launch(stream, pages, choice, layers);
        return stream.finish();
      }
    }
    if (!pages.is_on_host()) pages.fetch(pools_, options);
    return copies::Batch(pools_.route, listed(pages, layers)).run(options);
  }

  [[nodiscard]] copies::Work work_of(const copies::PageChoice& pages, LayerRange range) const {
    const std::size_t stretches = pages.count_stretches();
    copies::Work work{pools_.route};
    for_each_group(range, [&](const copies::LayerGroup& group, std::span<const executor::RunEnds> layers) {
      const auto width = static_cast<std::int64_t>(group.page.width);
      const bool neighbours_adjoin =
          group.page.axes.empty() && group.between_pages.from == width && group.between_pages.to == width;
      work.bytes += layers.size() * pages.count * group.page.bytes();
      work.runs += layers.size() * (neighbours_adjoin ? stretches : pages.count * group.page.run_count());
    });
    return work;
  }

  /// Only a kernel can read indices on the GPU without waiting for them.
  [[nodiscard]] copies::Choice choose(const copies::PageChoice& pages, const CopyOptions& options,
                                      LayerRange layers) const {
    copies::Choice choice = copies::choose(work_of(pages, layers), options.max_blocks);
    if (pages.is_on_host() || choice.way != copies::Way::dma) return choice;
    if (options.max_blocks == 0) throw BadCall("indices on the GPU need a kernel, which max_blocks of 0 forbids");
    choice.way = copies::Way::kernel;
    choice.is_tuned = false;
    return choice;
  }

  [[nodiscard]] LayerRange checked(std::optional<LayerRange> layers) const {
    const LayerRange range = layers.value_or(LayerRange{0, pools_.layers});
    if (range.begin > range.end || range.end > pools_.layers) {
      throw BadIndex(fmt::format("layers from {} up to {} are not among the pools' {}", range.begin, range.end,
                                 counted(pools_.layers, "layer")));
    }
    return range;
  }

  void report_faults() const {
    if (faults_) faults_->report();
  }

  [[nodiscard]] const copies::Pools& pools() const { return pools_; }

 private:
  template <class Visit>
  void for_each_group(LayerRange range, const Visit& visit) const {
    for (const copies::LayerGroup& group : pools_.groups) {
      const std::size_t begin = std::max(range.begin, group.first);
      const std::size_t end = std::min(range.end, group.first + group.layers.size());
      if (begin < end) visit(group, std::span(group.layers).subspan(begin - group.first, end - begin));
    }
  }

  [[nodiscard]] bool has_kernel_for(const copies::CallStream& stream) const {
    const auto is_in_reach = [&](const executor::RunEnds& layer) {
      return stream->reach(pools_.route.from.gpu, layer.from);
    };
    return std::ranges::all_of(pools_.groups, [&](const copies::LayerGroup& group) {
      return group.page.axes.size() <= executor::kMaxRunAxes && group.page.bytes() <= executor::kMostRunBytes &&
             (!pools_.route.joins_two_gpus() || std::ranges::all_of(group.layers, is_in_reach));
    });
  }

  void launch(copies::CallStream& stream, const copies::PageChoice& pages, const copies::Choice& choice,
              LayerRange range) const {
    if (pools_.route.joins_two_gpus()) stream.order_with(pools_.route.from.gpu);
    if (!pages.is_on_host() && faults_) {
      stream->stream().launch(
          executor::IndexCheck{pages.from.on_gpu, pages.to.on_gpu, pages.count, pools_.are_one, faults_->words()});
    }
    const executor::KernelRoute route = kernel_route(stream, pools_.route, choice.max_blocks);
    for_each_group(range, [&](const copies::LayerGroup& group, std::span<const executor::RunEnds> layers) {
      executor::PageCopy copy{group.page,         layers,          pages.count, pages.from.on_gpu, pages.to.on_gpu,
                              pages.from.on_host, pages.to.on_host};
      copy.from.page_step = static_cast<Bytes>(group.between_pages.from);
      copy.to.page_step = static_cast<Bytes>(group.between_pages.to);
      copy_by_kernel(stream->stream(), copy, route);
    });
  }

  /// Neighbours are merged, both among the pages and among the layers.
  [[nodiscard]] std::vector<executor::StridedCopy> listed(const copies::PageChoice& pages, LayerRange range) const {
    std::vector<executor::StridedCopy> all;
    for_each_group(range, [&](const copies::LayerGroup& group, std::span<const executor::RunEnds> layers) {
      const executor::Stride& between = group.between_pages;
      pages.for_each_stretch([&](Bytes to, Bytes from, std::size_t count) {
        executor::StridedCopy stretch = group.page;
        stretch.from += from * static_cast<Bytes>(between.from);
        stretch.to += to * static_cast<Bytes>(between.to);
        stretch.axes.push_back({count, between.from, between.to});
        stretch.join_axes();
        for (const executor::RunEnds& layer : layers)
          append_copy(all, {layer.to + stretch.to, layer.from + stretch.from, stretch.width, stretch.axes});
      });
    });
    return all;
  }

  copies::Pools pools_;
  std::optional<copies::IndexFaults> faults_;
};

Pages::Pages(const std::vector<Array>& to_layers, const std::vector<Array>& from_layers)
    : state_(with_public_errors([&] { return std::make_shared<const State>(to_layers, from_layers); })) {}

Receipt Pages::copy(const Indices& to, const Indices& from, const CopyOptions& options,
                    std::optional<LayerRange> layers) const {
  return with_public_errors([&] {
    state_->report_faults();
    return state_->copy({state_->pools(), to, from}, options, state_->checked(layers));
  });
}

std::string Pages::explain(const Indices& to, const Indices& from, const CopyOptions& options,
                           std::optional<LayerRange> layers) const {
  return with_public_errors([&] {
    const copies::PageChoice pages(state_->pools(), to, from);
    const copies::Work work = state_->work_of(pages, state_->checked(layers));
    return work.bytes == 0 ? copies::kNothingToCopy
                           : describe(work, state_->choose(pages, options, state_->checked(layers)));
  });
}

void Pages::check(const CopyOptions& options) const {
  with_public_errors([&] {
    if (const auto gpu = state_->pools().route.gpu()) copies::CallStream(*gpu, options)->synchronize();
    state_->report_faults();
  });
}

std::size_t Pages::layers() const { return state_->pools().layers; }

}  // namespace xferlab::api
