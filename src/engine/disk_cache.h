// What stands for a model in the cache on disk.
#pragma once

#include "engine/engine.h"
#include "native/cache/store.h"

namespace clew::engine {

/// The digest of the graph, every weight and the options. Nothing if its compiled form is not to be kept.
std::optional<native::Digest> key_of(const ir::Model& model, CompileOptions options);

}  // namespace clew::engine
