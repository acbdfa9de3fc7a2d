// Operators that ONNX defines in terms of others.
#include <onnx/defs/schema.h>

#include "formats/onnx/import.h"
#include "formats/onnx/protos.h"
#include "formats/operators/registry.h"
#include "types/fail.h"

namespace clew::formats {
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
  const onnx::OpSchema& original = *onnx_schema(*schema);

  onnx::NodeProto call;
  call.set_op_type(node.op);
  std::vector<onnx::TypeProto> types(written_count(node.inputs));
  for (size_t i = 0; i < types.size(); ++i) {
    call.add_input(node.inputs[i] ? fmt::format("input{}", i) : "");
    if (node.inputs[i]) to_proto(node.inputs[i]->type, types[i]);
  }
  for (size_t i = 0; i < written_count(node.outputs); ++i) {
    call.add_output(node.outputs[i] ? fmt::format("output{}", i) : "");
  }
  for (const AttributeSchema& declared : schema->attributes) {
    const AttributeValue* value = node.attribute(declared.name);
    if (!value && !declared.default_value) continue;
    onnx::AttributeProto& attribute = *call.add_attribute();
    attribute.set_name(declared.name);
    to_proto(value ? *value : *declared.default_value, attribute);
  }

  onnx::FunctionProto function;
  if (original.HasContextDependentFunction()) {
    const int opset = original.context_dependent_function_opset_versions().back();
    try {
      if (!original.BuildContextDependentFunction(onnx::FunctionBodyBuildContextImpl(call, types), function, opset)) {
        return nullptr;
      }
    } catch (const std::runtime_error& error) {
      fail("{}: {}", node.describe(), error.what());
    }
  } else {
    function = *original.GetFunction(original.function_opset_versions().back());
  }

  // The body of an operator of another domain may not name the opset of the standard operators that it uses.
  if (std::ranges::none_of(function.opset_import(), [](const auto& opset) { return opset.domain().empty(); })) {
    function.add_opset_import()->set_version(newest_opset(""));
  }

  ir::Model model;
  model.graph = import_function_body(function, call);
  // Its faults show only with attn_mask or nonpad_kv_seqlen.
  if (node.is("Attention") && (node.input(3) || node.input(6))) mend_attention(*model.graph);
  auto input = model.graph->inputs.begin();
  for (const ir::Value* argument : node.inputs) {
    if (argument) (*input++)->type = argument->type;
  }
  upgrade(model);
  return std::move(model.graph);
}

}  // namespace clew::formats
