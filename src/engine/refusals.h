// Which nodes of a model have no native code, for a host that would rather run those itself.
#pragma once

#include "engine/engine.h"

namespace clew::engine {

struct Refused {
  /// The names of the node's results.
  std::vector<std::string> results;
  std::string reason;
};

/// Those outside any body, as far as they show without a call. It generates no code, and the answer is kept on disk.
std::vector<Refused> refused_nodes(ir::Model model, CompileOptions options);

}  // namespace clew::engine
