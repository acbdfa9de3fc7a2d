// Cancelling calls, and giving them deadlines.
#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <memory>
#include <stop_token>

#include "clew/error.h"

namespace clew {

/// A call was cancelled, or its deadline passed. The model can be called again.
class CLEW_API Stopped : public Error {
 public:
  using Error::Error;
};

/// While this lives, calls that its thread makes on the native back end can be stopped: they throw `Stopped` when they
/// start, or at the next trip of a loop. Scopes nest, and each one around a call can stop it.
///
///     const StopScope limit(std::chrono::milliseconds(50));
///     auto path = walk(maze);
class CLEW_API StopScope {
 public:
  /// Stops calls once any thread requests it of the token's source.
  explicit StopScope(const std::stop_token& token);
  /// Stops calls once this much time has passed. A thread waits for that, so one scope around many calls is cheapest.
  explicit StopScope(std::chrono::duration<double> limit);
  StopScope(const StopScope&) = delete;
  StopScope& operator=(const StopScope&) = delete;
  ~StopScope();

  /// Stops the calls that have this as their innermost scope. A signal handler may call it.
  void interrupt() const noexcept;

  /// Not 0 once this thread's calls are to stop. It stays valid as long as the innermost scope.
  static const std::atomic<int32_t>& flag();
  /// Throws `Stopped` if they are.
  static void check();

  struct State;

 private:
  std::unique_ptr<State> state_;
};

}  // namespace clew
