#include "passes/simplify.h"

#include "formats/schema.h"
#include "passes/dead_code.h"
#include "passes/share.h"

namespace clew::passes {

void simplify(ir::Model& model, const Evaluator& evaluate, size_t growth_budget) {
  remove_dead_code(model);
  share_repeated_work(model);
  if (!evaluate || !fold_constants(model, evaluate, growth_budget)) return;
  share_repeated_work(model);
  remove_dead_code(model);
  formats::infer(model);
}

}  // namespace clew::passes
