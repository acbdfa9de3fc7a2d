// Which nodes Clew takes from the host, and in which groups.
#pragma once

#include "clew/options.h"
#include "provider/host.h"

namespace clew::provider {

struct Claims {
  /// No path leaves a group and comes back to it, so each can become one node.
  std::vector<std::vector<const OrtNode*>> groups;
  /// A line for each node that is left to the host, with the reason.
  std::string left;
};

/// Such a host gives the groups of each graph the same names, and then refuses the model.
inline bool claims_only_once(const Host& host) { return host.is_before("1.25"); }

Claims choose_claims(const Host& host, const OrtGraph* graph, const CompileOptions& options);

}  // namespace clew::provider
