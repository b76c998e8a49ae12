// Preloaded into one process of a test's job, through MPI's profiling interface. When that process sends a message of
// kFatalBytes, or one that holds the word "doomed", it suffers the fault that XFERLAB_TEST_FAULT names.

#include <mpi.h>
#include <sys/resource.h>

#include <csignal>
#include <cstdlib>
#include <string_view>

namespace {

constexpr int kFatalBytes = 12345;

}  // namespace

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): each MPI names them differently
extern "C" int MPI_Isend(const void* data, int count, MPI_Datatype type, int to, int tag, MPI_Comm among,
                         MPI_Request* request) {
  const std::string_view bytes(static_cast<const char*>(data), static_cast<std::size_t>(count));
  if (count == kFatalBytes || bytes.find("doomed") != std::string_view::npos) {
    const std::string_view fault = std::getenv("XFERLAB_TEST_FAULT");  // NOLINT(concurrency-mt-unsafe)
    if (fault == "hang") static_cast<void>(std::raise(SIGSTOP));
    if (fault == "die") static_cast<void>(std::raise(SIGKILL));
    if (fault == "truncate") --count;
    const rlimit little{rlim_t{256} << 20U, rlim_t{256} << 20U};
    if (fault == "starve") setrlimit(RLIMIT_DATA, &little);
  }
  return PMPI_Isend(data, count, type, to, tag, among, request);
}
