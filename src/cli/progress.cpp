#include "progress.h"

#include <fmt/chrono.h>
#include <unistd.h>

#include "types/printable.h"

namespace clew::cli {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

const Clock::time_point start = Clock::now();

/// A line that wrapped could not be drawn over, so the terminal is told to cut it off.
void overwrite(const std::string& line) { std::fputs(fmt::format("\r\x1b[K\x1b[?7l{}\x1b[?7h", line).c_str(), stderr); }

}  // namespace

Progress::Progress(std::string subject) : subject_(std::move(subject)) {
  std::erase(subject_, '\n');
  if (isatty(STDERR_FILENO) != 0) painter_ = std::jthread([this](const std::stop_token& stop) { draw(stop); });
}

void Progress::begin(std::string step) {
  const std::scoped_lock lock(mutex_);
  step_ = std::move(step);
  share_.clear();
}

void Progress::advance(int64_t done, int64_t total) {
  const std::scoped_lock lock(mutex_);
  share_ = fmt::format(", {}%", 100 * done / total);
}

void Progress::draw(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  bool is_shown = false;
  for (auto next = start + 1s; !stopped_.wait_until(lock, stop, next, [&] { return stop.stop_requested(); });) {
    const auto elapsed = std::chrono::floor<std::chrono::seconds>(Clock::now() - start);
    overwrite(fmt::format("[{}] {}: {}{}", elapsed, printable(subject_), step_, share_));
    is_shown = true;
    next = Clock::now() + 250ms;
  }
  if (is_shown) overwrite("");
}

}  // namespace clew::cli
