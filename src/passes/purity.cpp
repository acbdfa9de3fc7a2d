#include "passes/purity.h"

#include "ops/schema.h"
#include "quant/operators.h"

namespace clew::passes {

bool is_pure(const ir::Node& node) {
  if (!node.regions.empty()) return false;
  if (node.is("Dropout")) return !node.input(2);
  if (quant::is_operator(node)) return true;
  const ops::Schema* schema = ops::find_schema(node);
  return schema && !schema->is_random;
}

}  // namespace clew::passes
