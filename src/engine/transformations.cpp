#include "engine/engine.h"
#include "os/shelter.h"
#include "passes/dead_code.h"
#include "transforms/expand.h"
#include "types/fail.h"

namespace clew::engine {

void evaluate(const ir::Node& node, std::span<const Datum> inputs, std::span<Datum> outputs) {
  if (node.version != 0) fail("{} is not at its newest version", node.describe());
  run_operator({node.domain, node.op, node.attributes, inputs}, outputs, CompileOptions());
}

void expand_transformations(ir::Graph& root, ir::Model& model) {
  if (!transforms::has_transformations(root)) return;
  os::run_sheltered([&] {
    transforms::expand_transformations(root, model, evaluate);
    if (&root == model.graph.get()) passes::remove_dead_code(model);
  });
}

}  // namespace clew::engine
