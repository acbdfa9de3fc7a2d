#include "clew/stop.h"

#include <condition_variable>
#include <functional>
#include <mutex>
#include <optional>
#include <thread>
#include <utility>

namespace clew {
namespace {

enum Reason : uint8_t { none, cancelled, too_late };

thread_local StopScope::State* innermost = nullptr;

}  // namespace

struct StopScope::State {
  State* outer = std::exchange(innermost, this);
  std::atomic<int32_t> reason = none;
  /// Passes the news on to inner scopes.
  std::stop_source source;
  std::optional<std::stop_callback<std::function<void()>>> on_outer, on_token;
  std::jthread timer;

  State() {
    if (outer) on_outer.emplace(outer->source.get_token(), [this] { stop(outer->reason); });
  }
  State(const State&) = delete;
  State& operator=(const State&) = delete;
  ~State() { innermost = outer; }

  void stop(int32_t why) {
    reason = why;
    source.request_stop();
  }
};

StopScope::StopScope(const std::stop_token& token) : state_(std::make_unique<State>()) {
  state_->on_token.emplace(token, [this] { state_->stop(cancelled); });
}

StopScope::StopScope(std::chrono::duration<double> limit) : state_(std::make_unique<State>()) {
  // Any longer time would overflow the clock, and will not pass.
  if (limit > std::chrono::years(100)) return;
  if (!(limit.count() > 0)) {
    state_->stop(too_late);
    return;
  }
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::ceil<std::chrono::nanoseconds>(limit);
  state_->timer = std::jthread([state = state_.get(), deadline](const std::stop_token& scope_ended) {
    std::mutex mutex;
    std::unique_lock lock(mutex);
    std::condition_variable_any().wait_until(lock, scope_ended, deadline, [] { return false; });
    if (!scope_ended.stop_requested()) state->stop(too_late);
  });
}

StopScope::~StopScope() = default;

void StopScope::interrupt() const noexcept { state_->reason = cancelled; }

const std::atomic<int32_t>& StopScope::flag() {
  static constinit const std::atomic<int32_t> never = none;
  return innermost ? innermost->reason : never;
}

void StopScope::check() {
  if (const int32_t reason = flag(); reason != none)
    throw Stopped(reason == cancelled ? "the call was cancelled" : "the call ran past its deadline");
}

}  // namespace clew
