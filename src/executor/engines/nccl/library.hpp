#pragma once

// NCCL or RCCL, loaded at run time. The two share one C interface, and the part of it that is used is declared here, so
// that building needs neither.

#include <array>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <string>
#include <vector>

#include "model/settings.hpp"

namespace xferlab::executor::nccl {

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

/// The start of ncclConfig_t, as of 2.28. The library gives its defaults to whatever lies beyond `size`.
struct Config {
  static constexpr int kUnset = std::numeric_limits<int>::min();
  static constexpr int kCtaPolicyZero = 2;

  std::size_t size = sizeof(Config);
  unsigned magic = 0xcafebeef;
  unsigned version = 22800;
  int blocking = kUnset;
  int cga_cluster_size = kUnset;
  int min_ctas = kUnset;
  int max_ctas = kUnset;
  const char* net_name = nullptr;
  int split_share = kUnset;
  int traffic_class = kUnset;
  const char* comm_name = nullptr;
  int collnet_enable = kUnset;
  int cta_policy = kUnset;
};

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
  /// As in 22809.
  [[nodiscard]] int version() const { return version_; }
  [[nodiscard]] bool is_rccl() const { return is_rccl_; }
  [[nodiscard]] bool registers_buffers() const {
    return mem_alloc.address != nullptr && mem_free.address != nullptr && comm_register.address != nullptr &&
           comm_deregister.address != nullptr;
  }
  /// Why it would open no window; empty if it may.
  [[nodiscard]] std::string why_no_windows() const;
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
  // Optional: from 2.14, 2.19 and 2.27.
  Function<Comm*, int, UniqueId, int, Config*> comm_init_rank_config{"ncclCommInitRankConfig"};
  Function<void**, std::size_t> mem_alloc{"ncclMemAlloc"};
  Function<void*> mem_free{"ncclMemFree"};
  Function<Comm, void*, std::size_t, void**> comm_register{"ncclCommRegister"};
  Function<Comm, void*> comm_deregister{"ncclCommDeregister"};
  Function<Comm, void*, std::size_t, void**, int> window_register{"ncclCommWindowRegister"};
  Function<Comm, void*> window_deregister{"ncclCommWindowDeregister"};

 private:
  Function<> group_start_{"ncclGroupStart"};
  Function<> group_end_{"ncclGroupEnd"};
  const char* (*error_string_)(Result) = nullptr;
  const char* (*last_error_)(Comm) = nullptr;  // from 2.13
  bool is_rccl_;
  int version_ = 0;
  std::string title_;
  std::string file_;
};

}  // namespace xferlab::executor::nccl
