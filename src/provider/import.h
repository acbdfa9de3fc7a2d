// Some of the nodes of the host's graph, as a model of Clew's.
#pragma once

#include "ir/graph.h"
#include "provider/host.h"

namespace clew::provider {

/// The model's inputs are whatever the nodes read from outside and is not constant.
/// Its large weights are borrowed from the graph.
ir::Model import_nodes(const Host& host, const OrtGraph* graph, Nodes nodes, const ValueInfos& outputs);

}  // namespace clew::provider
