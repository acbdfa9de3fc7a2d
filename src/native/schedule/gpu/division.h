// Divides a program's work between a GPU and the CPU.
#pragma once

#include "native/schedule/nest.h"

namespace clew::native {

/// Marks the nests and the tasks that the GPU cannot run. Then moves to the GPU each scalar that the host does not
/// need, and each check of what the GPU has made, so that the host has no reason to wait.
void divide_work(BlockOf<Nest>& body, Program& program);

/// The most buffers and symbols that a kernel of these nests takes.
size_t count_arguments(std::span<const Nest> nests);

}  // namespace clew::native
