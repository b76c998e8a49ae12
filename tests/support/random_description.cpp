#include "support/random_description.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cstring>
#include <random>

namespace xferlab::testing {
namespace {

constexpr std::size_t kBuffers = 5;

bool overlap(const std::vector<RandomRange>& a, std::size_t a_bytes, const std::vector<RandomRange>& b,
             std::size_t b_bytes) {
  return std::ranges::any_of(a, [&](const RandomRange& x) {
    return std::ranges::any_of(b, [&](const RandomRange& y) {
      return x.buffer == y.buffer && x.offset < y.offset + b_bytes && y.offset < x.offset + a_bytes;
    });
  });
}

bool writes_into(const RandomTransfer& a, const RandomTransfer& b) {
  std::vector<RandomRange> written = a.to;
  if (a.exchange) written.push_back(a.from.front());
  return overlap(written, a.bytes, b.from, b.bytes) || overlap(written, a.bytes, b.to, b.bytes);
}

std::string spell(const std::vector<RandomRange>& ranges) {
  std::vector<std::string> names;
  names.reserve(ranges.size());
  for (const auto& range : ranges) names.push_back(fmt::format("b{}+{}", range.buffer, range.offset));
  return fmt::format("{}", fmt::join(names, ", "));
}

class Generator {
 public:
  Generator(std::uint32_t seed, const RandomChoices& choices) : random_(seed), choices_(&choices) {}

  RandomDescription generate() {
    result_.sums = !choices_->plain_copies_only && below(3) == 0;
    std::vector<std::string> buffers;
    buffers.reserve(kBuffers);
    for (std::size_t i = 0; i < kBuffers; ++i) buffers.push_back(fmt::format("b{}: {}", i, pick(choices_->places)));
    std::vector<std::string> lines(1 + below(10));
    for (auto& line : lines) line = add_transfer();
    std::shuffle(lines.begin(), lines.end(), random_);
    result_.test = fmt::format(
        "size: {}, iterations: 2, warmup: 1, prelaunch: {}, multi_signal: {}, buffers: {{{}}}, transfers: [{}]",
        choices_->buffer_bytes, below(2), below(2), fmt::join(buffers, ", "), fmt::join(lines, ", "));
    return result_;
  }

 private:
  std::size_t below(std::size_t limit) { return random_() % limit; }
  std::string pick(const std::vector<std::string>& words) { return words[below(words.size())]; }

  RandomTransfer shape() {
    RandomTransfer transfer;
    std::size_t sources = 1;
    std::size_t destinations = 1 + below(2);
    const std::size_t kind = choices_->plain_copies_only ? 9 : below(10);
    if (kind == 0) transfer.exchange = true, destinations = 1;
    if (kind == 1 && !result_.sums) sources = 0;
    if (kind == 2) destinations = 0;
    if (kind >= 3 && kind <= 5 && result_.sums && sums_made_++ < 3) sources = 2 + below(2);
    const std::size_t unit = result_.sums || destinations == 0 ? 4 : std::size_t{1} << (2 * below(3));
    transfer.bytes = unit * (1 + below(choices_->buffer_bytes / unit / (1 + below(2) * 15)));
    std::vector<std::size_t> buffers{0, 1, 2, 3, 4};
    std::shuffle(buffers.begin(), buffers.end(), random_);
    for (std::size_t i = 0; i < sources + destinations; ++i) {
      const std::size_t offset = unit * below((choices_->buffer_bytes - transfer.bytes) / unit + 1);
      (i < sources ? transfer.from : transfer.to).push_back({buffers[i], offset});
    }
    return transfer;
  }

  std::string add_transfer() {
    const RandomTransfer transfer = shape();
    std::vector<std::string> after;
    for (std::size_t i = 0; i < result_.transfers.size(); ++i) {
      const RandomTransfer& earlier = result_.transfers[i];
      if (writes_into(earlier, transfer) || writes_into(transfer, earlier) || below(10) == 0)
        after.push_back(fmt::format("t{}", i));
    }
    const bool plain = !transfer.exchange && transfer.from.size() == 1 && !transfer.to.empty();
    const std::string engine = plain ? pick(choices_->engines) : choices_->engines.front();
    const bool copy_engine = engine == "dma" || engine == "sdma";
    std::string line = fmt::format("{{name: t{}, size: {}, engine: {}, after: [{}], ", result_.transfers.size(),
                                   transfer.bytes, engine, fmt::join(after, ", "));
    if (!copy_engine && below(2) == 0) line += fmt::format("workers: {}, ", 1 + below(3));
    result_.transfers.push_back(transfer);
    if (transfer.exchange) return line + fmt::format("exchange: [{}, {}]}}", spell(transfer.from), spell(transfer.to));
    return line + fmt::format("executor: {}, from: [{}], to: [{}]}}",
                              pick({"parallel", "b2b", copy_engine ? "b2b" : "broadcast"}), spell(transfer.from),
                              spell(transfer.to));
  }

  std::mt19937 random_;
  const RandomChoices* choices_;
  RandomDescription result_;
  int sums_made_ = 0;
};

}  // namespace

RandomDescription random_description(std::uint32_t seed, const RandomChoices& choices) {
  return Generator(seed, choices).generate();
}

void interpret(const RandomDescription& description, Image& image) {
  const auto at = [&image](const RandomRange& range) { return image[range.buffer].data() + range.offset; };
  for (const auto& transfer : description.transfers) {
    if (transfer.exchange) {
      std::swap_ranges(at(transfer.from[0]), at(transfer.from[0]) + transfer.bytes, at(transfer.to[0]));
      continue;
    }
    std::vector<std::byte> data(transfer.bytes, std::byte{0x4B});
    if (!transfer.from.empty()) std::memcpy(data.data(), at(transfer.from[0]), transfer.bytes);
    for (std::size_t source = 1; source < transfer.from.size(); ++source) {
      for (std::size_t i = 0; i < transfer.bytes; i += sizeof(float)) {
        float sum = 0;
        float term = 0;
        std::memcpy(&sum, &data[i], sizeof sum);
        std::memcpy(&term, at(transfer.from[source]) + i, sizeof term);
        sum += term;
        std::memcpy(&data[i], &sum, sizeof sum);
      }
    }
    for (const auto& destination : transfer.to) std::memcpy(at(destination), data.data(), transfer.bytes);
  }
}

}  // namespace xferlab::testing
