#include "support/locks.h"

#include <dlfcn.h>
#include <pthread.h>

namespace {

constinit thread_local int locks = 0;

}  // namespace

// A program's own function takes the place of glibc's in every library.
extern "C" int pthread_mutex_lock(pthread_mutex_t* mutex) noexcept {
  // A static with a guard would lock.
  static constinit int (*original)(pthread_mutex_t*) = nullptr;
  if (!original) original = reinterpret_cast<decltype(original)>(dlsym(RTLD_NEXT, "pthread_mutex_lock"));
  return ++locks, original(mutex);
}

int clew::test::count_locks(const std::function<void()>& action) {
  const int before = locks;
  action();
  return locks - before;
}
