#include "ops/expand.h"
#include "ops/libonnx/definitions.h"
#include "ops/registry.h"
#include "ops/upgrade.h"
#include "types/fail.h"

namespace clew::ops {
namespace {

using ir::Value;

Value* add(ir::Graph& graph, const char* op, std::vector<Value*> inputs, std::vector<Attribute> attributes = {}) {
  return graph.add_node(op, std::move(inputs), 1, std::move(attributes))->outputs[0];
}

/// Follows a Softmax with nodes that give zeros in the rows where `bias` masks everything.
void zero_masked_rows(ir::Graph& body, ir::Node& softmax, Value* bias) {
  const auto number = [&](int64_t value, Sizes shape) {
    return body.add_constant(Array::from_integers(DType::int64, shape, {&value, 1}));
  };
  Value* plain = body.add_value();
  Value* weights = std::exchange(softmax.outputs[0], plain);
  plain->producer = &softmax;
  Value* peak = add(body, "ReduceMax", {bias, number(-1, std::array{int64_t{1}})});
  Value* is_masked = add(body, "IsInf", {peak}, {{"detect_positive", int64_t{0}}});
  weights->producer = body.add_node("Where", {is_masked, add(body, "CastLike", {number(0, {}), plain}), plain}, 0);
  weights->producer->outputs = {weights};
}

/// libonnx's body of Attention adds masks of float to one of any type, and gives NaN for a query that has no keys,
/// where an erratum asks for 0.
void mend_attention(ir::Graph& body) {
  Value* bias = nullptr;
  for (auto& owned : std::exchange(body.nodes, {})) {
    ir::Node& node = *owned;
    if (node.is("Add") && !bias) node.inputs[1] = add(body, "CastLike", {node.inputs[1], node.inputs[0]});
    body.nodes.push_back(std::move(owned));
    if (node.outputs[0]->name == "AttnBiasT") bias = node.outputs[0];
    if (!node.is("Softmax")) continue;
    ensure(bias != nullptr, "the body of Attention names its bias");
    zero_masked_rows(body, node, bias);
  }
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
