#include "support/progress.h"

#include <fmt/format.h>
#include <unistd.h>

namespace example {

void show_progress(int64_t done, int64_t total, const std::string& note) {
  static const bool is_terminal = isatty(STDOUT_FILENO) != 0;
  const int64_t updates = is_terminal ? 100 : 10, width = 40;
  if (done * updates / total == (done - 1) * updates / total) return;
  const std::string bar(done * width / total, '#');
  fmt::print("[{:.<{}}] {:3}%  {}{}", bar, width, 100 * done / total, note, is_terminal && done < total ? '\r' : '\n');
  std::fflush(stdout);
}

}  // namespace example
