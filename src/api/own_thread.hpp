#pragma once

#include <pthread.h>

#include <csignal>
#include <future>
#include <memory>

namespace xferlab::api {

/// Calls `action` on a new thread, and waits for it. The current GPU, the processors and the memory policy all belong
/// to a thread, so the caller's stay as they were. Threads that it starts take none of the program's signals.
template <class Action>
auto on_own_thread(const Action& action) {
  const auto without_signals = [&action] {
    sigset_t signals;
    sigfillset(&signals);
    for (const int fault : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGSYS}) sigdelset(&signals, fault);
    pthread_sigmask(SIG_BLOCK, &signals, nullptr);
    return action();
  };
  return std::async(std::launch::async, without_signals).get();
}

/// The same for an object's making and its end. `make` gives a unique_ptr.
template <class Make>
auto made_on_own_thread(const Make& make) {
  using Object = typename decltype(make())::element_type;
  return std::shared_ptr<Object>(on_own_thread(make).release(), [](Object* object) {
    try {
      on_own_thread([object] { std::default_delete<Object>()(object); });
    } catch (const std::system_error&) {  // there is no thread to be had
      std::default_delete<Object>()(object);
    }
  });
}

}  // namespace xferlab::api
