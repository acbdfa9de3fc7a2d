#include "passes/weight_operand.h"

namespace clew::passes {

bool is_transpose(const ir::Node* node) {
  const std::vector<int64_t> swap{1, 0};
  return node && node->is("Transpose") && node->get("perm", swap) == swap;
}

Operand weights_of(const ir::Node& node) {
  Operand operand;
  if (node.is("MatMul") || node.is("Gemm")) operand = {node.inputs[1], node.get<int64_t>("transB") != 0};
  if (node.is("Gather") && node.get<int64_t>("axis") % 2 == 0 && !node.inputs[1]->constant)
    operand = {node.inputs[0], true, 0};
  while (operand.value && is_transpose(operand.value->producer))
    operand = {operand.value->producer->inputs[0], !operand.is_transposed, operand.position};
  return operand;
}

}  // namespace clew::passes
