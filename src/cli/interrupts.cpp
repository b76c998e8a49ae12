#include "cli/interrupts.hpp"

#include <sys/time.h>
#include <unistd.h>
#include <csignal>
#include "analysis/outcome.hpp"

namespace xferlab::cli {
namespace {

StopFlag stop_requested = false;  // NOLINT(*-non-const-global-variables): a signal handler has no other way in
std::atomic<bool> deadline_passed = false;  // NOLINT(*-non-const-global-variables): likewise

void on_deadline(int /*signal*/) {
  stop_requested = true;
  if (!deadline_passed.exchange(true)) return;
  constexpr std::string_view kMessage = "error: the deadline has passed, and the run would not stop\n";
  [[maybe_unused]] const auto written = write(STDERR_FILENO, kMessage.data(), kMessage.size());
  _exit(static_cast<int>(analysis::ExitCode::could_not_run));
}

}  // namespace

StopFlag& stop_flag() { return stop_requested; }

void set_deadline(Micros after) {
  constexpr time_t kGraceSeconds = 8;  // in which a job finds the node that hangs, and writes its report
  struct sigaction action{};
  action.sa_handler = on_deadline;
  action.sa_flags = SA_RESTART;
  sigaction(SIGALRM, &action, nullptr);
  const auto us = std::chrono::ceil<std::chrono::microseconds>(after).count();
  const itimerval timer{{kGraceSeconds, 0}, {us / std::micro::den, us % std::micro::den}};
  setitimer(ITIMER_REAL, &timer, nullptr);
}

bool deadline_has_passed() { return deadline_passed; }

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

}  // namespace xferlab::cli
