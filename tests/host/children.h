// Running part of a test in a process or a thread of its own.
#pragma once

#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

#include <functional>

namespace clew::test {

/// Whether `check` gives true in a forked child. One that hangs is ended after two minutes.
inline bool holds_in_child(const std::function<bool()>& check) {
  const pid_t child = fork();
  if (child == 0) {
    alarm(120);
    _exit(std::invoke([&]() noexcept { return check() ? 0 : 1; }));
  }
  int status = -1;
  waitpid(child, &status, 0);
  return status == 0;
}

/// As an audio or musl thread has.
inline void on_small_stack(std::function<void()> work) {
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, 128 << 10);
  pthread_t thread{};
  const auto run = [](void* given) -> void* { return (*static_cast<std::function<void()>*>(given))(), nullptr; };
  pthread_create(&thread, &attributes, run, &work);
  pthread_join(thread, nullptr);
  pthread_attr_destroy(&attributes);
}

}  // namespace clew::test
