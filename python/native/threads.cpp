#include "threads.h"

#include <pthread.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <thread>

#include "clew/stop.h"

namespace clew::python {
namespace {

pthread_t main_thread;

/// Python's own handler only notes a signal, for the interpreter to find. This one also stops the main thread's call.
class InterruptHook {
 public:
  explicit InterruptHook(const StopScope& scope) {
    if (!pthread_equal(pthread_self(), main_thread)) return;
    stopped_scope = &scope;
    struct sigaction own{};
    own.sa_sigaction = handle;
    own.sa_flags = SA_SIGINFO | SA_ONSTACK;
    is_installed_ = sigaction(SIGINT, &own, &previous) == 0;
    // No Python code is to run then.
    if (previous.sa_handler == SIG_DFL || previous.sa_handler == SIG_IGN) remove();
  }
  InterruptHook(const InterruptHook&) = delete;
  InterruptHook& operator=(const InterruptHook&) = delete;
  ~InterruptHook() { remove(); }

 private:
  static void handle(int number, siginfo_t* info, void* context) {
    if (previous.sa_handler == SIG_DFL || previous.sa_handler == SIG_IGN) return;
    previous.sa_flags& SA_SIGINFO ? previous.sa_sigaction(number, info, context) : previous.sa_handler(number);
    ++running_handlers;
    if (const StopScope* scope = stopped_scope) scope->interrupt();
    --running_handlers;
  }

  void remove() {
    if (!std::exchange(is_installed_, false)) return;
    sigaction(SIGINT, &previous, nullptr);
    stopped_scope = nullptr;
    // Any thread may have got the signal.
    while (running_handlers > 0) std::this_thread::yield();
  }

  static inline struct sigaction previous;
  static inline std::atomic<const StopScope*> stopped_scope;
  static inline std::atomic<int> running_handlers;
  bool is_installed_ = false;
};

}  // namespace

Unlocked::~Unlocked() {
  try {
    PyEval_RestoreThread(state_);
  } catch (...) {
    // Before 3.14, Python ends a daemon thread here once it shuts down, by unwinding, which would abort the process.
    for (;;) pause();
  }
}

void set_main_thread(unsigned long ident) {
  main_thread = ident;
  pthread_atfork(nullptr, nullptr, [] { main_thread = pthread_self(); });
}

void call_stoppably(const std::stop_token& token, const std::function<void()>& call) {
  for (;;) {
    try {
      const StopScope scope(token);
      const InterruptHook hook(scope);
      // One that came before the hook would never stop the call.
      if (PyErr_CheckSignals() != 0) throw nb::python_error();
      const Unlocked unlocked;
      return call();
    } catch (const Stopped&) {
      if (token.stop_requested()) throw;
    }
    if (PyErr_CheckSignals() != 0) throw nb::python_error();
  }
}

}  // namespace clew::python
