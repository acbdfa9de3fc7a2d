// The `clew` program, for hosts that offer it under a command of their own.
#pragma once

#include "clew/export.h"

namespace clew {

/// Takes the arguments of `main`, and gives its exit status.
CLEW_API int run_command_line(int argc, const char* const* argv);

}  // namespace clew
