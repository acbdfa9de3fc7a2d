// Writes a group whose schedule is for a GPU as the loops of one thread.
#pragma once

#include "native/kernel/loops.h"
#include "native/schedule/schedule.h"

namespace clew::native {

/// Adds buffers to the program for what the threads of a group pass to each other.
Routine routine_of_teams(const Group& group, Program& program);

}  // namespace clew::native
