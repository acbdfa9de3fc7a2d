// Hands a model to the back end that the options ask for.
#pragma once

#include "engine/engine.h"
#include "native/host.h"

namespace clew::engine {

/// Runs the passes that the native back end relies on, and gives what else it needs.
native::Host prepare_for_native(ir::Model& model, const CompileOptions& options);

struct Sharing {
  /// Whether the model's working memory is common to all those that plain calls and `execute` keep.
  bool memory = false;
  /// Whether it is kept on disk for other processes.
  bool disk = true;
};

/// Takes over a model that nobody else holds.
std::shared_ptr<const ir::Runnable> compile_owned(ir::Model model, const CompileOptions& options, Sharing sharing);

}  // namespace clew::engine
