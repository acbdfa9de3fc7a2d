#include "quant/emitter.h"

#include "ir/walk.h"

namespace clew::quant {

void replace_nodes(ir::Model& model, const std::function<ir::Value*(const Emitter&, const ir::Node&)>& replace) {
  Emitter::Derived derived;
  for (ir::Graph* root : ir::roots(model)) {
    ir::for_each_graph(*root, [&](ir::Graph& graph) {
      for (auto& node : std::exchange(graph.nodes, {})) {
        const ir::Value* result = replace({graph, *node, &derived}, *node);
        if (!result) {
          graph.nodes.push_back(std::move(node));
          continue;
        }
        // The old output stays, with its name and its readers.
        result->producer->name = node->name;
        result->producer->outputs = node->outputs;
        node->outputs[0]->producer = result->producer;
      }
    });
  }
}

}  // namespace clew::quant
