// Operators that ONNX defines in terms of others.
#include <onnx/defs/schema.h>

#include "formats/onnx/import.h"
#include "formats/onnx/protos.h"
#include "formats/operators/registry.h"
#include "types/fail.h"

namespace clew::formats {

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
  auto input = model.graph->inputs.begin();
  for (const ir::Value* argument : node.inputs) {
    if (argument) (*input++)->type = argument->type;
  }
  upgrade(model);
  return std::move(model.graph);
}

}  // namespace clew::formats
