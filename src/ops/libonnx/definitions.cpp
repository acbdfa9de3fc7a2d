#include "ops/libonnx/definitions.h"

#include <onnx/defs/schema.h>

#include <algorithm>

#include "ops/libonnx/graph_reader.h"
#include "ops/libonnx/protos.h"
#include "ops/registry.h"
#include "types/fail.h"

namespace clew::ops {
namespace {

AttributeSchema::Kind kind_of(onnx::AttributeProto::AttributeType proto_type) {
  using enum AttributeSchema::Kind;
  switch (proto_type) {
    case onnx::AttributeProto::INT: return integer;
    case onnx::AttributeProto::FLOAT: return real;
    case onnx::AttributeProto::STRING: return string;
    case onnx::AttributeProto::TENSOR: return tensor;
    case onnx::AttributeProto::TYPE_PROTO: return type;
    case onnx::AttributeProto::INTS: return integers;
    case onnx::AttributeProto::FLOATS: return reals;
    case onnx::AttributeProto::STRINGS: return strings;
    case onnx::AttributeProto::TENSORS: return tensors;
    case onnx::AttributeProto::GRAPH: return graph;
    default: return other;
  }
}

Parameter convert(const onnx::OpSchema::FormalParameter& formal, const onnx::OpSchema& schema) {
  Parameter parameter{.name = formal.GetName(),
                      .doc = formal.GetDescription(),
                      .arity = static_cast<Parameter::Arity>(formal.GetOption()),
                      .is_homogeneous = formal.GetIsHomogeneous(),
                      .min_count = formal.GetMinArity()};
  for (const auto& constraint : schema.typeConstraintParams()) {
    if (constraint.type_param_str != formal.GetTypeStr()) continue;
    parameter.type_variable = constraint.type_param_str;
    for (const std::string& type : constraint.allowed_type_strs) parameter.allowed.push_back(parse_schema_type(type));
  }
  if (parameter.type_variable.empty()) parameter.allowed = {parse_schema_type(formal.GetTypeStr())};
  return parameter;
}

Schema convert(const onnx::OpSchema& original) {
  Schema schema;
  schema.original = &original;
  schema.domain = original.domain();
  schema.name = original.Name();
  schema.doc = original.doc() ? original.doc() : "";
  schema.version = original.since_version();
  schema.is_deprecated = original.deprecated();
  schema.has_function_body = original.HasFunction() || original.HasContextDependentFunction();
  for (const auto& input : original.inputs()) schema.inputs.push_back(convert(input, original));
  for (const auto& output : original.outputs()) schema.outputs.push_back(convert(output, original));
  for (const auto& [key, attribute] : original.attributes()) {
    schema.attributes.push_back({key, attribute.description, kind_of(attribute.type), attribute.required});
    if (attribute.default_value.has_type())
      schema.attributes.back().default_value = from_proto(attribute.default_value);
  }
  std::ranges::sort(schema.attributes, {}, &AttributeSchema::name);
  add_standard_traits(schema);
  return schema;
}

}  // namespace

std::vector<Schema> libonnx_schemas(std::string_view domain, std::string_view op) {
  const auto at = [&](int opset) {
    return onnx::OpSchemaRegistry::Schema(std::string(op), opset, std::string(domain));
  };
  std::vector<Schema> schemas;
  for (const auto* original = at(INT_MAX); original; original = at(original->since_version() - 1)) {
    schemas.push_back(convert(*original));
  }
  return schemas;
}

std::set<std::string> libonnx_names(std::string_view domain) {
  std::set<std::string> names;
  for (const onnx::OpSchema& original : onnx::OpSchemaRegistry::get_all_schemas()) {
    if (original.domain() == domain) names.insert(original.Name());
  }
  return names;
}

int libonnx_newest_opset(std::string_view domain) {
  const auto& ranges = onnx::OpSchemaRegistry::DomainToVersionRange::Instance().Map();
  const auto found = ranges.find(std::string(domain));
  return found == ranges.end() ? 0 : found->second.second;
}

std::unique_ptr<ir::Graph> libonnx_function_body(const ir::Node& node, const Schema& schema) {
  const onnx::OpSchema& original = *schema.original;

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
  for (const AttributeSchema& declared : schema.attributes) {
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

  return GraphReader().read_body(function, call, GraphReader::attributes_of(call, {}), false);
}

}  // namespace clew::ops
