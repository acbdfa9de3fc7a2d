// Does the work that depends on constants alone once, while compiling.
#pragma once

#include "native/kernel/loops.h"

namespace clew::native {

struct SetUp {
  /// It computes stages of the program that it was split from.
  Program program;
  /// What it writes: its inputs, and that program's constants.
  std::vector<Array> results;
};

/// Runs after fusion, and takes out the stored stages that are constant. Their values are there once it has run.
SetUp split_off_constants(Program& program);
void run_set_up(LoopProgram& program, std::span<const Array> arrays, int64_t workers);

}  // namespace clew::native
