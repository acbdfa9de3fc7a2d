// Shows what the native back end does to a model.
#pragma once

#include "engine/engine.h"

namespace clew::engine {

/// The program as text after each pass, for this machine. `call` is empty, or holds inputs to compile for.
std::string explain_passes(const ir::Model& model, const CompileOptions& options, std::span<const Datum> call);

}  // namespace clew::engine
