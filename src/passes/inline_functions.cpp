#include "passes/inline_functions.h"

#include "formats/schema.h"
#include "ir/splice.h"

namespace clew::passes {

void inline_functions(ir::Model& model) {
  if (model.functions.empty()) return;
  ir::inline_calls(model);
  formats::infer(model);
}

}  // namespace clew::passes
