#pragma once

// Copies between a program's own arrays, by xferlab's engines. Link xferlab::xferlab.
//
// An array may have any strides, and be in pageable, pinned or GPU memory. A call is ordered on its stream, and does
// not block. With pageable memory it returns once the source may be reused, or the destination holds the data. Bad
// arguments throw Error before a byte moves. Any thread may call at any time.

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <type_traits>
#include <typeinfo>
#include <utility>
#include <vector>

#include "xferlab/error.hpp"

#pragma GCC visibility push(default)

namespace xferlab::api {

/// What an element is to a sum. `bits` are unsigned integers, and `unknown` is a class such as a vendor's half.
enum class Number : std::uint8_t { unknown, floating, brain_floating, bits, other };

template <class Element>
constexpr Number number_of() {
  if (std::is_floating_point_v<Element>) return Number::floating;
  if (std::is_unsigned_v<Element> || std::is_same_v<std::remove_cv_t<Element>, std::byte>) return Number::bits;
  return std::is_integral_v<Element> ? Number::other : Number::unknown;
}

/// A view of memory that the caller owns.
struct Array {
  const void* data = nullptr;
  std::vector<std::int64_t> shape;
  std::vector<std::int64_t> strides = {};  // in bytes; none if the elements are packed, with the last axis fastest
  std::size_t element_bytes = 1;
  std::uint64_t type = 0;  // any number that tells types apart
  bool read_only = false;
  std::optional<unsigned> gpu = {};  // whose memory it is. If this is empty, the runtime is asked
  Number number = Number::unknown;
};

/// An array of this type. Its strides are in elements.
template <class Element>
Array view(Element* data, std::vector<std::int64_t> shape, std::vector<std::int64_t> strides = {}) {
  static_assert(std::is_trivially_copyable_v<Element>);
  for (std::int64_t& stride : strides) stride *= std::int64_t{sizeof(Element)};
  return {data,
          std::move(shape),
          std::move(strides),
          sizeof(Element),
          typeid(Element).hash_code(),
          std::is_const_v<Element>,
          std::nullopt,
          number_of<Element>()};
}

struct CopyOptions {
  /// A cudaStream_t or a hipStream_t, of the destination's GPU if it has one and else of the source's.
  void* stream = nullptr;
  /// The most blocks that a kernel may have, each on one compute unit. With 0, xferlab launches no kernel.
  std::optional<unsigned> max_blocks = {};
  /// In place of `stream`, gives the caller's stream on any GPU. A copy between two GPUs is then ordered on both.
  std::function<void*(unsigned gpu)> stream_on = {};
  /// Has the call give a Receipt that follows its work, which costs an event.
  bool receipt = false;
};

/// Tells when a call has finished with its arrays. It says so at once if it was not asked for, or if the call was
/// captured in a graph.
class Receipt {
 public:
  struct State;
  Receipt() = default;
  explicit Receipt(std::shared_ptr<const State> state) : state_(std::move(state)) {}

  [[nodiscard]] bool done() const;
  void wait() const;
  /// Whether there is anything to wait for.
  explicit operator bool() const { return state_ != nullptr; }

  /// A GPU, and a stream of it.
  using Stream = std::pair<unsigned, void*>;
  /// For one that has something to wait for.
  [[nodiscard]] Stream stream() const;

 private:
  std::shared_ptr<const State> state_;
};

/// The arrays have one shape and one type, and share no byte.
Receipt copy(const Array& to, const Array& from, const CopyOptions& options = {});

/// The way that `copy` would take, as "ENGINE: what it would do".
std::string explain(const Array& to, const Array& from, const CopyOptions& options = {});

/// Has every later copy of this process take the way that `xferlab tune` found fastest for work like it, or with
/// nothing the built-in ways again. Throws Error for a file that is from other hardware, or that says nothing of
/// copies.
void use_tuning(const std::optional<std::string>& path);

/// Pairs of arrays, checked once, to copy as often as asked. No destination shares a byte with another array.
class CopyList {
 public:
  CopyList(const std::vector<Array>& to, const std::vector<Array>& from);

  Receipt copy(const CopyOptions& options = {}) const;  // NOLINT(modernize-use-nodiscard)
  [[nodiscard]] std::string explain(const CopyOptions& options = {}) const;

 private:
  struct State;
  std::shared_ptr<const State> state_;
};

/// The same for one time.
Receipt copy_many(const std::vector<Array>& to, const std::vector<Array>& from, const CopyOptions& options = {});

/// Numbers of pages, of 32 or 64 bits, on the host or the GPU. Those on the host are read before the call returns.
struct Indices {
  template <class Index>
  Indices(const Index* first, std::size_t how_many)
      : data(first), count(how_many), index_bytes(sizeof(Index)), step(sizeof(Index)) {
    static_assert(std::is_integral_v<Index> && (sizeof(Index) == 4 || sizeof(Index) == 8));
  }
  template <class Index>
  Indices(const std::vector<Index>& all) : Indices(all.data(), all.size()) {}

  const void* data;
  std::size_t count;
  std::size_t index_bytes;
  std::int64_t step;  // bytes from one to the next
};

/// Layers [begin, end).
struct LayerRange {
  std::size_t begin = 0;
  std::size_t end = 0;
};

/// Two pools of pages, each as an array for each layer, whose first axis counts pages. For a pool that has its pages
/// first, those are strided views. The two may be the same pool.
class Pages {
 public:
  Pages(const std::vector<Array>& to_layers, const std::vector<Array>& from_layers);

  /// Page from[i] goes to page to[i], in all layers or in a range of them. An index that is out of range throws
  /// BadIndex. If only the GPU can see that, its page is left out, and a later call throws.
  // NOLINTNEXTLINE(modernize-use-nodiscard)
  Receipt copy(const Indices& to, const Indices& from, const CopyOptions& options = {},
               std::optional<LayerRange> layers = {}) const;
  [[nodiscard]] std::string explain(const Indices& to, const Indices& from, const CopyOptions& options = {},
                                    std::optional<LayerRange> layers = {}) const;
  /// Waits for the stream, and throws if the GPU has met a bad index that no call has reported yet.
  void check(const CopyOptions& options = {}) const;

  [[nodiscard]] std::size_t layers() const;

 private:
  class State;
  std::shared_ptr<const State> state_;
};

}  // namespace xferlab::api

#pragma GCC visibility pop
