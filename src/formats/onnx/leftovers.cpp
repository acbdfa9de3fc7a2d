#include "formats/onnx/leftovers.h"

#include "ir/walk.h"
#include "ops/traits.h"

namespace clew::formats {

void remove_leftovers(ir::Graph& root, ir::Values values, std::unordered_set<const ir::Node*> spare) {
  std::unordered_map<const ir::Value*, int> readers;
  ir::for_each_use(root, [&](const ir::Value* use) { ++readers[use]; });
  while (!values.empty()) {
    const ir::Value* value = values.back();
    values.pop_back();
    const ir::Node* node = readers[value] == 0 ? value->producer : nullptr;
    if (!node || node->outputs.size() != 1 || !ops::is_pure(*node) || !spare.insert(node).second) continue;
    for (ir::Value* input : ir::operands_of(*node)) --readers[values.emplace_back(input)];
  }
  ir::for_each_graph(root, [&](ir::Graph& graph) {
    std::erase_if(graph.nodes, [&](const auto& node) { return spare.contains(node.get()); });
  });
}

}  // namespace clew::formats
