// What stands for a model in the cache on disk.
#pragma once

#include "engine/engine.h"
#include "native/cache/store.h"

namespace clew::engine {

/// Moves a large model's weights into the cache's files, where they take no memory until they are read.
void set_weights_aside(ir::Model& model);

/// The digest of the graph, every weight and the options. Nothing if its compiled form is not to be kept.
std::optional<native::Digest> key_of(const ir::Model& model, CompileOptions options);

}  // namespace clew::engine
