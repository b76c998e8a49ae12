#pragma once

// The variables that vendors' runtimes read once, when they start.

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstdlib>

#include "base/environment.hpp"
#include "base/text.hpp"
#include "machine/system_files.hpp"

namespace xferlab::machine {

/// How many hardware queues the runtime gives each GPU, if it starts now or has started. `root` has this process's
/// proc/self. Where it has started and the variable has changed since the process began, that is the lesser count.
std::size_t count_hardware_queues(const std::filesystem::path& root, Vendor vendor);

/// The same, as of this process's first call, which must come before xferlab starts the runtime.
std::size_t hardware_queues(Vendor vendor);

/// For the start of main(), before any thread or runtime; MPI may start one. The user's own values stand. It is inline
/// so that the library, whose host owns the environment, holds no call that would change that.
inline void set_runtime_variables() {
  // NOLINTBEGIN(concurrency-mt-unsafe)
  // Streams beyond these numbers share hardware queues.
  setenv("CUDA_DEVICE_MAX_CONNECTIONS", "32", 0);
  setenv("GPU_MAX_HW_QUEUES", "16", 0);
  // With older firmware or HIP, RCCL is slow without it, or refuses to start.
  setenv("HSA_NO_SCRATCH_RECLAIM", "1", 0);
  // hipFile would otherwise stage a request without saying so.
  const std::string forced = folded(environment_variable("HIPFILE_FORCE_COMPAT_MODE").value_or(""));
  if (forced != "true" && forced != "1") setenv("HIPFILE_ALLOW_COMPAT_MODE", "false", 0);
  // cuFile would leave cufile.log in the working folder. Not /proc/self, which is another file in a child process.
  const int memory = memfd_create("cufile.log", MFD_CLOEXEC);
  const int log = fcntl(memory, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);  // a closed standard stream must stay closed
  close(memory);
  setenv("CUFILE_LOGFILE_PATH", ("/proc/" + std::to_string(getpid()) + "/fd/" + std::to_string(log)).c_str(), 0);
  // NOLINTEND(concurrency-mt-unsafe)
  for (const Vendor vendor : {Vendor::amd, Vendor::nvidia}) hardware_queues(vendor);
}

}  // namespace xferlab::machine
