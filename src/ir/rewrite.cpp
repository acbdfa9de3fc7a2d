#include "ir/rewrite.h"

#include <algorithm>

#include "ir/walk.h"
#include "types/fail.h"

namespace clew::ir {
namespace {

/// Makes the graph's nodes from `first` on define the outputs of `old`, in place of `results`.
void take_over(const Builder& b, size_t first, const Node& old, const Values& results) {
  const auto added = [&] { return std::span(b.graph().nodes).subspan(first); };
  ValueMap replacements;
  for (size_t i = 0; i < old.outputs.size(); ++i) {
    if (!old.outputs[i]) continue;
    ensure(i < results.size() && results[i], "a rule gives a value for each output that is present");
    Value* result = results[i];
    const bool is_new = std::ranges::any_of(added(), [&](const auto& node) { return node.get() == result->producer; });
    if (!is_new || replacements.contains(result)) result = b("Identity", {result});
    if (replacements.empty()) std::tie(result->producer->name, result->producer->notes) = std::tie(old.name, old.notes);
    replacements[result] = old.outputs[i];
    old.outputs[i]->producer = result->producer;
  }
  for (const auto& node : added()) {
    for (Value*& input : node->inputs) input = resolve(replacements, input);
    for (Value*& output : node->outputs) output = resolve(replacements, output);
    for (const Region& region : node->regions) replace_uses(*region.graph, replacements);
  }
}

}  // namespace

void replace_nodes(Graph& graph, const Rule& rule, Builder::Infer infer) {
  for_each_graph(graph, [&](Graph& each) {
    for (auto& node : std::exchange(each.nodes, {})) {
      const Builder b(each, infer, node->location);
      const size_t first = each.nodes.size();
      if (const Values results = rule(b, *node); results.empty()) {
        each.nodes.push_back(std::move(node));
      } else {
        take_over(b, first, *node, results);
      }
    }
  });
}

void replace_nodes(Model& model, const Rule& rule, Builder::Infer infer) {
  for (Graph* root : roots(model)) replace_nodes(*root, rule, infer);
}

}  // namespace clew::ir
