#include "cli/interrupts.hpp"

#include <csignal>

namespace xferlab {
namespace {

StopFlag stop_requested = false;  // NOLINT(*-non-const-global-variables): a signal handler has no other way in

}  // namespace

StopFlag& stop_flag() { return stop_requested; }

StopFlag& catch_interrupts() {
  // The handler stays: `timeout` and terminals may signal twice, and every wait that follows has a deadline.
  struct sigaction action{};
  action.sa_handler = [](int /*signal*/) { stop_requested = true; };
  action.sa_flags = SA_RESTART;
  for (const int signal : {SIGINT, SIGTERM}) sigaction(signal, &action, nullptr);
  struct sigaction hangup{};
  if (sigaction(SIGHUP, nullptr, &hangup) == 0 && hangup.sa_handler != SIG_IGN)
    sigaction(SIGHUP, &action, nullptr);  // nohup
  return stop_requested;
}

}  // namespace xferlab
