#include "ops/expand.h"

#include "ir/rewrite.h"
#include "ops/libonnx/definitions.h"
#include "ops/registry.h"
#include "ops/upgrade.h"
#include "types/fail.h"

namespace clew::ops {
namespace {

using ir::Value;

/// Zeros in the rows where `bias` masks everything.
Value* without_masked_rows(const ir::Builder& b, Value* weights, Value* bias) {
  Value* is_masked = b("IsInf", {b("ReduceMax", {bias, b.list({-1})})}, {{"detect_positive", 0}});
  return b("Where", {is_masked, b.like(weights, 0), weights});
}

/// libonnx's body of Attention adds masks of float to one of any type, and gives NaN for a query that has no keys,
/// where an erratum asks for 0.
void mend_attention(ir::Graph& body) {
  Value* bias = nullptr;
  ir::replace_nodes(body, [&](const ir::Builder& b, ir::Node& node) -> ir::Values {
    if (node.is("Add") && !bias) node.inputs[1] = b("CastLike", {node.inputs[1], node.inputs[0]});
    if (node.outputs[0]->name == "AttnBiasT") bias = node.outputs[0];
    if (!node.is("Softmax")) return {};
    ensure(bias != nullptr, "the body of Attention names its bias");
    return {without_masked_rows(b, b("Softmax", node.inputs, node.attributes), bias)};
  });
}

}  // namespace

std::unique_ptr<ir::Graph> expand(const ir::Node& node) {
  const Schema* schema = find_schema(node);
  // The bodies of operators with regions would read values around the node, which the result has no inputs for.
  if (!schema || !schema->has_function_body || !node.regions.empty()) return nullptr;
  ir::Model model;
  model.graph = libonnx_function_body(node, *schema);
  if (!model.graph) return nullptr;
  // Its faults show only with attn_mask or nonpad_kv_seqlen.
  if (node.is("Attention") && (node.input(3) || node.input(6))) mend_attention(*model.graph);
  auto input = model.graph->inputs.begin();
  for (const ir::Value* argument : node.inputs) {
    if (argument) (*input++)->type = argument->type;
  }
  upgrade(model);
  return std::move(model.graph);
}

}  // namespace clew::ops
