// Nodes that wait for a rank or a type which only running ONNX Runtime shows. They become a native model of their own.
#pragma once

#include <unordered_set>

#include "ir/graph.h"

namespace clew::native {

/// Without those that are left out.
std::vector<ir::Value*> present(std::vector<ir::Value*> values);

class Postponed {
 public:
  /// Whether the node could be lowered if its operands were known.
  static bool may_wait(const ir::Node& node);
  /// Whether the readers of a result of this type need not wait. Those of sizes, axes and conditions do, as their code
  /// may rely on what the call holds.
  static bool ends_the_wait(Type type);

  /// In an order of execution.
  void add(const ir::Node& node);
  bool makes(const ir::Value* value) const { return made_.contains(value); }

  const std::vector<const ir::Node*>& nodes() const { return nodes_; }
  /// What they read of other values, each once.
  std::vector<ir::Value*> operands() const;
  /// What the rest of their graph reads of them.
  std::vector<ir::Value*> results(const ir::Graph& graph) const;

 private:
  std::vector<const ir::Node*> nodes_;
  std::unordered_set<const ir::Value*> made_;
};

}  // namespace clew::native
