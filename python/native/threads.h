// Work that runs while other Python threads do.
#pragma once

#include <functional>
#include <stop_token>

#include "bindings.h"

namespace clew::python {

/// Releases the GIL while it lives.
class Unlocked {
 public:
  Unlocked() : state_(PyEval_SaveThread()) {}
  Unlocked(const Unlocked&) = delete;
  Unlocked& operator=(const Unlocked&) = delete;
  ~Unlocked();

 private:
  PyThreadState* state_;
};

template <class Work>
auto without_gil(const Work& work) {
  const Unlocked unlocked;
  return work();
}

/// Tells which thread is Python's main one, where signals are handled.
void set_main_thread(unsigned long ident);

/// Makes a call without the GIL. The token stops it, and so does Ctrl-C. If Python's handler of that raises nothing,
/// the call starts again, so it must change nothing when it is stopped.
void call_stoppably(const std::stop_token& token, const std::function<void()>& call);

}  // namespace clew::python
