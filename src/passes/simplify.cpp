#include "passes/simplify.h"

#include "ir/splice.h"
#include "ir/walk.h"
#include "ops/infer.h"
#include "passes/dead_code.h"
#include "passes/share.h"

namespace clew::passes {
namespace {

/// Training information, quantization annotations and device configurations speak of the values as they stand.
bool has_extras(const ir::Model& model) {
  bool found = false;
  for (ir::Graph* root : ir::roots(model)) {
    ir::for_each_graph(*root, [&](const ir::Graph& graph) {
      found |= graph.notes && !(graph.notes->extras.empty() && graph.notes->model_extras.empty());
    });
  }
  return found;
}

}  // namespace

void simplify(ir::Model& model, const Evaluator& evaluate, size_t growth_budget) {
  if (has_extras(model)) return;
  ir::inline_own_derivatives(model);
  remove_dead_code(model);
  share_repeated_work(model);
  if (!evaluate || !fold_constants(model, evaluate, growth_budget)) return;
  share_repeated_work(model);
  remove_dead_code(model);
  ops::infer(model);
}

}  // namespace clew::passes
