#include "native/lower/postponed.h"

#include <algorithm>

#include "native/lower/operators.h"

namespace clew::native {

std::vector<ir::Value*> present(std::vector<ir::Value*> values) {
  std::erase(values, nullptr);
  return values;
}

bool Postponed::may_wait(const ir::Node& node) {
  const ops::Schema* schema = ops::find_schema(node);
  return node.version == 0 && (find_operator(node) || (schema && schema->has_function_body));
}

bool Postponed::ends_the_wait(Type type) {
  return type.has_rank() && (is_real(type.dtype()) || type.dtype() == DType::uint8 || type.dtype() == DType::int8);
}

void Postponed::add(const ir::Node& node) {
  nodes_.push_back(&node);
  made_.insert(node.outputs.begin(), node.outputs.end());
}

std::vector<ir::Value*> Postponed::operands() const {
  std::unordered_set<const ir::Value*> seen = made_;
  std::vector<ir::Value*> all;
  for (const ir::Node* node : nodes_)
    std::ranges::copy_if(operands_of(*node), std::back_inserter(all),
                         [&](const ir::Value* x) { return seen.insert(x).second; });
  return all;
}

std::vector<ir::Value*> Postponed::results(const ir::Graph& graph) const {
  const std::unordered_set own(nodes_.begin(), nodes_.end());
  std::unordered_set<const ir::Value*> read(graph.outputs.begin(), graph.outputs.end());
  for (const auto& node : graph.nodes) {
    if (!own.contains(node.get())) std::ranges::copy(operands_of(*node), std::inserter(read, read.end()));
  }
  std::vector<ir::Value*> all;
  for (const ir::Node* node : nodes_)
    std::ranges::copy_if(node->outputs, std::back_inserter(all), [&](const ir::Value* x) { return read.contains(x); });
  return all;
}

}  // namespace clew::native
