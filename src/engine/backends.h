// Hands a model to the back end that the options ask for.
#pragma once

#include "engine/engine.h"
#include "native/host.h"

namespace clew::engine {

/// Runs the passes that the native back end relies on, and gives what else it needs.
native::Host prepare_for_native(ir::Model& model, const CompileOptions& options);

/// Takes over a model that nobody else holds. One that goes in a cache shares its working memory with the others.
std::shared_ptr<const ir::Runnable> compile_owned(ir::Model model, const CompileOptions& options, bool shares_memory);

}  // namespace clew::engine
