#pragma once

// NCCL or RCCL, loaded at run time. The two share one C interface, and the part of it that is used is declared here, so
// that building needs neither.

#include <array>
#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "model/settings.hpp"

namespace xferlab::nccl {

struct OpaqueComm;
using Comm = OpaqueComm*;

struct UniqueId {
  std::array<char, 128> bytes;
};

// The library's numbers. They are passed as the ints of C.
// NOLINTBEGIN(performance-enum-size)
enum class Result : int { success = 0, in_progress = 7 };
enum class DataType : int { uint8 = 1, float16 = 6, float32 = 7, bfloat16 = 9 };
enum class RedOp : int { sum = 0 };
// NOLINTEND(performance-enum-size)

/// One of the library's functions. It may be missing only if it is looked up as optional.
template <class... Parameters>
struct Function {
  const char* name = "";
  Result (*address)(Parameters...) = nullptr;
};

/// It is never unloaded, since the library's threads and a GPU's kernels may outlive any owner. So copies are harmless.
class Library {
 public:
  /// From the file that XFERLAB_NCCL names, or else the vendor's usual one. Throws RunError with the reason.
  explicit Library(bool for_amd);

  /// Throws RunError, with the library's own words, unless it succeeds.
  template <class... Parameters, class... Arguments>
  void call(const Function<Parameters...>& function, Arguments... arguments) const {
    check(function.address(arguments...), function.name);
  }
  void check(Result result, std::string_view what, Comm comm = nullptr) const;

  /// Makes one operation of the calls that `work` makes. One thread can drive several ranks only so.
  template <class Work>
  void group(const Work& work) const {
    call(group_start_);
    try {
      work();
    } catch (const RunError&) {
      group_end_.address();
      throw;
    }
    call(group_end_);
  }

  /// "NCCL 2.28.9"
  [[nodiscard]] const std::string& title() const { return title_; }
  /// Its version, its file, and the variables that it reads.
  [[nodiscard]] std::vector<Field> facts() const;

  using Whole = Function<const void*, void*, std::size_t, DataType, Comm, void*>;
  using Rooted = Function<const void*, void*, std::size_t, DataType, int, Comm, void*>;
  using Summing = Function<const void*, void*, std::size_t, DataType, RedOp, Comm, void*>;

  Function<UniqueId*> get_unique_id{"ncclGetUniqueId"};
  Function<Comm*, int, UniqueId, int> comm_init_rank{"ncclCommInitRank"};
  Function<Comm> comm_abort{"ncclCommAbort"};
  Function<Comm, Result*> comm_get_async_error{"ncclCommGetAsyncError"};
  Function<const void*, std::size_t, DataType, int, Comm, void*> send{"ncclSend"};
  Function<void*, std::size_t, DataType, int, Comm, void*> receive{"ncclRecv"};
  Function<const void*, void*, std::size_t, DataType, RedOp, int, Comm, void*> reduce{"ncclReduce"};
  Summing reduce_scatter{"ncclReduceScatter"};
  Summing all_reduce{"ncclAllReduce"};
  Whole all_gather{"ncclAllGather"};
  Rooted broadcast{"ncclBroadcast"};
  // Optional: NCCL has them from 2.28.
  Whole all_to_all{"ncclAlltoAll"};
  Rooted gather{"ncclGather"};
  Rooted scatter{"ncclScatter"};

 private:
  Function<> group_start_{"ncclGroupStart"};
  Function<> group_end_{"ncclGroupEnd"};
  const char* (*error_string_)(Result) = nullptr;
  const char* (*last_error_)(Comm) = nullptr;  // from 2.13
  std::string title_;
  std::string file_;
};

}  // namespace xferlab::nccl
