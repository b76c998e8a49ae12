#include "api/copies/ways.hpp"

#include <fmt/format.h>

#include "api/copies/by_threads.hpp"
#include "base/text.hpp"

namespace xferlab::copies {
namespace {

/// The stretches of one end that a link carries apart. Reads take the gaps of a line with them, and writes cannot.
Bytes count_pieces(const StridedCopy& copy, executor::Step end) {
  const Bytes gap = end == &Stride::from ? executor::kLinkLine / 4 : 0;
  Bytes pieces = copy.run_count();
  Bytes span = copy.width;
  for (const Stride& axis : copy.axes) {
    if (static_cast<Bytes>(axis.*end) > span + gap) break;
    span += (axis.count - 1) * static_cast<Bytes>(axis.*end);
    pieces /= axis.count;
  }
  return pieces;
}

/// For memory that a GPU reaches. The figures are from an H100.
Way built_in_way(const Work& work, bool has_cap) {
  // The runtime copies within a GPU with a kernel of its own, which obeys no cap and takes longer to launch.
  if (work.route.heading() == executor::Heading::within)
    return work.runs == 1 && !has_cap && work.bytes >= 4 * kMiB ? Way::dma : Way::kernel;
  // A copy engine takes no compute units, and each call of it costs about what the link moves in 128 KiB.
  if (work.runs == 1 || work.bytes / work.runs >= 2 * kMiB) return Way::dma;
  // The link carries half a billion requests a second, however short, and threads pack several times as many.
  constexpr Bytes kManyPieces = 200'000;
  if (work.host_pieces >= kManyPieces && work.bytes / work.host_pieces <= 16 && !work.route.is_remapped)
    return Way::staged;
  // A copy engine writes to the host in larger packets than a kernel can. HIP's 2D call is slow on many shapes.
  return work.is_aligned_rows && !work.route.to.is_gpu() && !guest().facts().is_amd ? Way::dma : Way::kernel;
}

}  // namespace

Work work_of(const Route& route, std::span<const StridedCopy> copies) {
  Work work{route};
  for (const StridedCopy& copy : copies) {
    work.bytes += copy.bytes();
    work.runs += copy.run_count();
    if (route.to.is_gpu() != route.from.is_gpu()) work.host_pieces += count_pieces(copy, route.ordered_end());
  }
  if (const StridedCopy& one = copies.front(); copies.size() == 1 && one.axes.size() == 1) {
    work.is_aligned_rows =
        (one.from | one.to | one.width | one.step_bits()) % 256 == 0 && executor::takes_2d_call(one, one.axes.front());
  }
  return work;
}

Choice choose(const Work& work, std::optional<std::size_t> max_blocks) {
  if (!work.route.gpu()) return {Way::cpu, max_blocks, helpers_for(work.bytes / 2, work.runs)};
  Way way = Way::staged;
  if (!work.route.has(Residence::pageable)) {
    way = max_blocks == 0 ? Way::dma : built_in_way(work, max_blocks.has_value());
  } else if (work.runs == 1 && work.bytes <= kMiB) {
    way = Way::dma;  // the runtime has staged it before a thread would wake
  }
  return {way, max_blocks, way == Way::staged ? helpers_for(work.bytes, work.runs) : 0};
}

std::string describe(const Work& work, const Choice& choice) {
  std::string text = fmt::format("{}: {} in {}, {}", name_of(choice.way), format_size(work.bytes),
                                 counted(work.runs, "run"), to_string(work.route));
  if (choice.way == Way::cpu || choice.way == Way::staged) text += ", by " + counted(choice.helpers + 1, "thread");
  if (choice.way == Way::kernel && choice.max_blocks) text += ", on at most " + counted(*choice.max_blocks, "block");
  if (choice.way == Way::dma && work.route.heading() == executor::Heading::within)
    text += "; within one GPU the runtime may use compute units";
  return text;
}

}  // namespace xferlab::copies
