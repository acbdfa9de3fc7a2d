// A progress bar.
#pragma once

#include <cstdint>
#include <string>

namespace example {

/// A terminal gets one line, which is drawn again at each percent. A file or a pipe gets a line for each tenth.
void show_progress(int64_t done, int64_t total, const std::string& note);

}  // namespace example
