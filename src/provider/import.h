// Some of the nodes of the host's graph, as a model of Clew's.
#pragma once

#include "ir/graph.h"
#include "provider/host.h"

namespace clew::provider {

/// The nodes are in an order of execution. The model's inputs are whatever they read and is not constant, in the order
/// of first use. Its large weights are borrowed from the graph.
ir::Model import_nodes(const Host& host, const OrtGraph* graph, Nodes nodes, const ValueInfos& outputs);

}  // namespace clew::provider
