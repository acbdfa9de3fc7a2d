#include "ir/verifier.h"

#include <fmt/format.h>

#include <unordered_set>

#include "clew/error.h"
#include "ir/walk.h"

namespace clew::ir {
namespace {

void require(bool holds, const Node* node, std::string_view fault) {
  if (!holds) throw InternalError(fmt::format("malformed graph: {} {}", node ? node->describe() : "a graph", fault));
}

class Verifier {
 public:
  void check(const Graph& graph) {
    open_.insert(&graph);
    for (const Value* input : graph.inputs) {
      require(input, nullptr, "has a null input");
      define(*input, graph, nullptr);
    }
    for (const auto& node : graph.nodes) {
      for (const Value* input : node->inputs) {
        if (input) use(*input, node.get());
      }
      for (const Region& region : node->regions) check(*region.graph);
      for (const Value* output : node->outputs) {
        if (output) define(*output, graph, node.get());
      }
    }
    for (const Value* output : graph.outputs) {
      require(output, nullptr, "has a null output");
      use(*output, nullptr);
    }
    open_.erase(&graph);
  }

 private:
  void define(const Value& value, const Graph& graph, const Node* node) {
    require(value.owner == &graph, node, "defines a value of another graph");
    require(value.producer == node, node, "defines a value that names another producer");
    require(!value.constant, node, "defines a constant");
    require(defined_.insert(&value).second, node, "defines a value a second time");
  }

  void use(const Value& value, const Node* node) const {
    require(open_.contains(value.owner), node, "uses a value outside its graph");
    require(value.constant || defined_.contains(&value), node, "uses a value before its definition");
  }

  std::unordered_set<const Graph*> open_;
  std::unordered_set<const Value*> defined_;
};

}  // namespace

void verify(const Model& model) {
  require(model.output_names.size() == model.graph->outputs.size(), nullptr, "lacks one name for each output");
  for (const Graph* graph : roots(model)) Verifier().check(*graph);
}

}  // namespace clew::ir
