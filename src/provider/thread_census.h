// How many threads a session of the host has, which its API does not say.
#pragma once

#include <atomic>
#include <set>
#include <thread>

#include "os/locks.h"

namespace clew::provider {

/// More parts than threads cost a kernel up to a tenth of its speed. So now and then some calls ask for a part for each
/// core and note which threads come, and the others ask for as many as have ever come.
class ThreadCensus {
 public:
  /// Whether the call that is starting is to count. The count may lose a step to another thread.
  bool is_due() {
    const uint32_t call = calls_.load(std::memory_order_relaxed);
    calls_.store(call + 1, std::memory_order_relaxed);
    return call % kPeriod < kCallsThatCount;
  }

  /// A thread other than the caller runs a part.
  void note_helper() {
    const std::scoped_lock lock(mutex_);
    helpers_.insert(std::this_thread::get_id());
    threads_ = static_cast<int>(helpers_.size()) + 1;
  }

  int threads() const { return threads_; }

 private:
  /// Several in a row, as threads that sleep miss the first.
  static constexpr uint32_t kCallsThatCount = 16, kPeriod = 256;

  std::atomic<uint32_t> calls_ = 0;
  std::atomic<int> threads_ = 1;
  os::BriefMutex mutex_;
  std::set<std::thread::id> helpers_;
};

}  // namespace clew::provider
