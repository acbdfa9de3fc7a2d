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

std::vector<std::unique_ptr<Node>> take_nodes(Graph& graph, size_t first) {
  std::vector<std::unique_ptr<Node>> taken;
  std::ranges::move(std::span(graph.nodes).subspan(first), std::back_inserter(taken));
  graph.nodes.resize(first);
  return taken;
}

void replace_nodes(Graph& graph, const Rule& rule, Builder::Infer infer, size_t first) {
  for (auto& node : take_nodes(graph, first)) {
    const Builder b(graph, infer, node->location);
    const size_t built = graph.nodes.size();
    if (const Values results = rule(b, *node); results.empty()) {
      graph.nodes.push_back(std::move(node));
    } else {
      take_over(b, built, *node, results);
    }
  }
  for (const auto& node : std::span(graph.nodes).subspan(first)) {
    for (const Region& region : node->regions) replace_nodes(*region.graph, rule, infer);
  }
}

void replace_nodes(Model& model, const Rule& rule, Builder::Infer infer) {
  for (Graph* root : roots(model)) replace_nodes(*root, rule, infer);
}

}  // namespace clew::ir
