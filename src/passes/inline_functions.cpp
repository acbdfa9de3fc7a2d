#include "passes/inline_functions.h"

#include "ir/splice.h"
#include "ops/infer.h"

namespace clew::passes {

void inline_functions(ir::Model& model) {
  if (model.functions.empty()) return;
  ir::inline_calls(model);
  ops::infer(model);
}

}  // namespace clew::passes
