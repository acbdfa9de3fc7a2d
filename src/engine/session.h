// Compiles a model that feeds its outputs back.
#pragma once

#include "clew/options.h"
#include "ir/graph.h"
#include "ir/session.h"

namespace clew::engine {

/// The last `states` inputs and outputs are the state. Takes over a model that nobody else holds.
std::unique_ptr<ir::Session> open_session(ir::Model model, size_t states, const CompileOptions& options);

}  // namespace clew::engine
