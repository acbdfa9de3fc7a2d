// ONNX Runtime as a guest in the host program.
#pragma once

#include "engine/engine.h"

namespace clew::engine {

/// As `ort::compile`, but the default number of threads fits the CPU quota, `fork` and `exit` wait for calls, and
/// calls run in the default floating-point mode.
std::shared_ptr<const ir::Runnable> compile_for_ort(const ir::Model& model, CompileOptions options);

}  // namespace clew::engine
