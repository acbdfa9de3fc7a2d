// Locks that `fork` and `exit` wait for, so that no child inherits one held and no library is torn down while in use.
#pragma once

#include <cstdint>
#include <mutex>

namespace clew::os {

/// Marks work inside libonnx, LLVM or ONNX Runtime, which have locks and static objects of their own. Another thread's
/// `fork` or `exit` waits until it ends, and holds up new work meanwhile. Scopes nest. No user's code may run in one.
class Busy {
 public:
  Busy() { begin(); }
  Busy(const Busy&) = delete;
  Busy& operator=(const Busy&) = delete;
  ~Busy() { end(); }

  static void begin();
  static void end();
};

/// Its holder is `Busy`, and may compile.
class Mutex {
 public:
  void lock() { Busy::begin(), mutex_.lock(); }
  void unlock() { mutex_.unlock(), Busy::end(); }

 private:
  std::mutex mutex_;
};

/// Its holder takes no other lock. It stays open while a `fork` waits for busy threads, and throughout `exit`.
class BriefMutex {
 public:
  void lock();
  void unlock();

 private:
  std::mutex mutex_;
};

/// Makes `exit` wait for busy threads before it destroys any static object that exists by now.
void guard_statics();
/// The same, and also before it destroys one that is made later by the library that holds `address`.
void guard_statics_of(const void* address);

/// How many forks lie between the program's start and this process.
uint64_t forks();

}  // namespace clew::os
