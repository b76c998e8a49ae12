#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "model/description.hpp"
#include "model/settings.hpp"
#include "parser/documents/source.hpp"

namespace xferlab::interop::msccl {

using StepId = std::size_t;

enum class Area : std::uint8_t { input, output, scratch };

/// A chunk of one of a GPU's buffers. In place, the smaller of input and output is given as a part of the other.
struct Address {
  Area area{};
  std::size_t chunk = 0;

  [[nodiscard]] Address operator+(std::size_t chunks) const { return {area, chunk + chunks}; }
  auto operator<=>(const Address&) const = default;
};

/// It adds up the message, if it receives one, and what it reads; then stores that, sends it, or both.
struct Step {
  std::size_t gpu = 0;
  std::size_t block = 0;
  std::size_t number = 0;
  std::size_t count = 0;  // of chunks
  std::optional<StepId> sender;
  std::vector<Address> reads;
  std::optional<Address> store;
  std::optional<StepId> awaited;  // beside the step before it
  SourceLocation where;

  /// "gpu 3 tb 2 step 1"
  [[nodiscard]] std::string name() const;
};

/// A chunk that goes from a GPU's input to its output before any step.
struct FirstCopy {
  std::size_t gpu = 0;
  std::size_t from = 0;
  std::size_t to = 0;
};

/// An MSCCL file, with its sends and receives matched.
struct Algo {
  std::string name;
  Pattern collective{};
  std::size_t gpus = 0;
  std::size_t input_chunks = 0;
  std::size_t output_chunks = 0;
  bool in_place = false;
  std::vector<FirstCopy> copies;
  std::vector<Step> steps;  // those of a block are adjacent, and in order
  std::vector<std::string> warnings;
  SourceLocation where;

  /// Where a GPU keeps a chunk of its input or output.
  [[nodiscard]] Address address(std::size_t gpu, Area area, std::size_t chunk) const;
  /// The steps that must finish before one does.
  [[nodiscard]] std::vector<StepId> causes(StepId id) const;
};

/// Throws InputError for all that can be seen without running the steps.
Algo read_algo(const parser::Source& source);

/// "in3.5", as a description spells it.
std::string chunk_name(std::size_t gpu, Address address);
ChunkRange chunk_at(std::size_t gpu, Address address);

}  // namespace xferlab::interop::msccl
