#include "api/copies/batch.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "api/copies/by_threads.hpp"
#include "api/copies/overlap.hpp"
#include "base/text.hpp"

namespace xferlab::copies {
namespace {

void refuse_overlap(std::span<const StridedCopy> copies, bool is_list) {
  if (!is_list) {
    if (copies.front().width != 0 && share_a_byte(copies.front(), &Stride::to, copies.front(), &Stride::from))
      throw api::BadCall("the destination overlaps the source");
  } else if (const auto found = find_overlap(copies)) {
    const auto& [written, other] = *found;
    throw api::BadCall(fmt::format("destination {} overlaps {} {}", written.copy,
                                   other.end == &Stride::to ? "destination" : "source", other.copy));
  }
}

/// The runtime's batch call takes neither the default stream nor a capture.
bool takes_batches(const CallStream& stream) {
  return guest().facts().batch_copies && !stream.is_capturing() &&
         executor::address_of(stream.native()) > executor::kPerThreadStream;
}

}  // namespace

executor::KernelRoute kernel_route(const CallStream& stream, const Route& route,
                                   std::optional<std::size_t> max_blocks) {
  const executor::GuestFacts& facts = guest().facts();
  return {route.heading(),   !route.to.is_gpu() || !route.from.is_gpu(),
          facts.is_amd,      stream->compute_units(),
          facts.table_bytes, max_blocks};
}

Batch Batch::of(std::span<const api::Array> to, std::span<const api::Array> from, bool is_list) {
  if (to.size() != from.size())
    throw api::BadCall(
        fmt::format("there are {} and {}", counted(to.size(), "destination"), counted(from.size(), "source")));
  std::vector<StridedCopy> copies;
  copies.reserve(to.size());
  for (std::size_t i = 0; i < to.size(); ++i) {
    try {
      copies.push_back(pair_arrays(to[i], from[i]));
      copies.back().order_by(&Stride::to);
      if (writes_a_byte_twice(copies.back())) throw api::BadCall("the destination overlaps itself");
    } catch (const api::BadCall& error) {
      if (!is_list) throw;
      throw api::BadCall(fmt::format("in pair {}, {}", i, error.what()));
    }
  }
  refuse_overlap(copies, is_list);
  Batch batch;
  for (std::size_t i = 0; i < to.size(); ++i) {
    if (copies[i].width == 0) continue;
    const Route route =
        find_route(to[i], copies[i].extent(&Stride::to), from[i], copies[i].extent(&Stride::from), copies[i]);
    if (route.ordered_end() != &Stride::to) copies[i].order_by(route.ordered_end());
    batch.add(route, std::move(copies[i]));
  }
  batch.finish();
  return batch;
}

Batch::Batch(const Route& route, std::vector<StridedCopy> copies) {
  if (!copies.empty()) groups_.push_back(Group{{route}, std::move(copies)});
  finish();
}

void Batch::add(const Route& route, StridedCopy copy) {
  auto group = std::ranges::find(groups_, route, [](const Group& one) { return one.work.route; });
  if (group == groups_.end()) group = groups_.insert(group, Group{{route}, {}});
  append_copy(group->copies, std::move(copy));
}

void Batch::finish() {
  for (Group& group : groups_) {
    group.work = work_of(group.work.route, group.copies);
    const auto own = group.work.route.gpu();
    if (own && gpu_ && own != gpu_) {
      throw api::BadCall(fmt::format("a list is copied on one stream, but this one needs those of {} and {}",
                                     to_string(gpu(*gpu_)), to_string(gpu(*own))));
    }
    if (own) gpu_ = own;
  }
  // Those between host buffers wait for the stream, and must not wait for the others.
  std::ranges::partition(groups_, [](const Group& group) { return !group.work.route.gpu(); });
}

api::Receipt Batch::run(const api::CopyOptions& options) const {
  const auto any_has = [this](Residence residence) {
    return std::ranges::any_of(groups_, [residence](const Group& group) { return group.work.route.has(residence); });
  };
  if (!gpu_ && !any_has(Residence::pinned)) {  // so no stream can be at work on them
    for (const Group& group : groups_)
      copy_between_hosts(group.copies, group.work.bytes, choose(group.work, options.max_blocks).helpers);
    return {};
  }
  CallStream stream(gpu_ ? *gpu_ : guest().current_gpu().value_or(guest().locate(pinned_address()).gpu), options);
  if (stream.is_capturing() && any_has(Residence::pageable))
    throw api::BadCall("a copy of pageable memory cannot be captured in a graph");
  for (const Group& group : groups_) run(group, choose(group.work, options.max_blocks), stream);
  return gpu_ ? stream.finish() : api::Receipt();
}

Address Batch::pinned_address() const {
  const auto group =
      std::ranges::find_if(groups_, [](const Group& one) { return one.work.route.has(Residence::pinned); });
  return group->copies.front().start(group->work.route.to.residence == Residence::pinned ? &Stride::to : &Stride::from);
}

void Batch::run(const Group& group, Choice choice, CallStream& stream) {
  const Route& route = group.work.route;
  if (choice.way == Way::cpu && stream.is_capturing() && route.is_remapped) choice.max_blocks = 0;
  if (route.joins_two_gpus()) {
    stream.order_with(route.from.gpu);
    const auto is_in_reach = [&](const StridedCopy& copy) { return stream->reach(route.from.gpu, copy.from); };
    if (!std::ranges::all_of(group.copies, is_in_reach)) choice.way = Way::dma;
  }
  if ((choice.way == Way::cpu || choice.way == Way::staged) && stream.is_capturing())
    choice.way = choice.max_blocks == 0 ? Way::dma : Way::kernel;
  switch (choice.way) {
    case Way::cpu:
      if (route.has(Residence::pinned)) stream->synchronize();
      copy_between_hosts(group.copies, group.work.bytes, choice.helpers);
      return;
    case Way::dma:
      copy_by_runtime(stream->stream(), group.copies, takes_batches(stream));
      if (route.to.residence == Residence::pageable) stream->synchronize();  // which the runtime does not promise
      return;
    case Way::kernel:
      copy_by_kernel(stream->stream(), group.copies, kernel_route(stream, route, choice.max_blocks));
      return;
    case Way::staged:
      StagedCall call{group.copies, group.work.bytes, route.to.is_gpu(), choice.helpers, takes_batches(stream), {}};
      if (choice.max_blocks != 0) call.kernel = kernel_route(stream, route, choice.max_blocks);
      route.has(Residence::pageable) ? copy_staged(stream, call) : copy_by_callbacks(stream, call);
      return;
  }
}

std::string Batch::explain(const api::CopyOptions& options) const {
  std::string text;
  for (const Group& group : groups_)
    text += (text.empty() ? "" : "\n") + describe(group.work, choose(group.work, options.max_blocks));
  return text.empty() ? kNothingToCopy : text;
}

}  // namespace xferlab::copies
