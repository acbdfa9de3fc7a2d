// Tells a person at a terminal what long work is doing.
#pragma once

#include <condition_variable>
#include <cstdint>
#include <mutex>
#include <optional>
#include <string>
#include <thread>

namespace clew::cli {

/// One line of standard error, if that is a terminal, from the program's first second on. It is erased at the end,
/// so nothing else should be printed meanwhile.
class Progress {
 public:
  explicit Progress(std::string subject);

  /// `step` is such as "compiling".
  void begin(std::string step);
  /// Adds a percentage to the step.
  void advance(int64_t done, int64_t total);

 private:
  void draw(const std::stop_token& stop);

  std::mutex mutex_;
  std::condition_variable_any stopped_;
  std::string subject_, step_, share_;
  std::jthread painter_;
};

}  // namespace clew::cli
