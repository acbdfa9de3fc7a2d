#include "ops/libonnx/graph_reader.h"

#include <boost/unordered/unordered_flat_map.hpp>

#include "ir/builder.h"
#include "ir/walk.h"
#include "ops/libonnx/protos.h"
#include "ops/registry.h"
#include "types/fail.h"
#include "types/lattice.h"

namespace clew::ops {
namespace {

using google::protobuf::RepeatedPtrField;
using onnx::AttributeProto;

/// Of regions and calls together. Passes recurse this deep.
constexpr int most_nesting = 200;

/// ONNX Runtime gives a body its trip number and condition at rank 1 if it declares them so. In the IR they are
/// scalars.
void make_loop_inputs_scalar(ir::Graph& body) {
  for (size_t i = 0; i < std::min<size_t>(body.inputs.size(), 2); ++i) {
    ir::Value* declared = body.inputs[i];
    if (declared->type.dims().size() != 1) continue;
    body.inputs[i] = body.add_value(Type::tensor(declared->type.element(), {}));
    const ir::Builder b(body);
    b.add({.op = "Unsqueeze", .inputs = {body.inputs[i], b.list({0})}, .outputs = {declared}});
    std::rotate(body.nodes.begin(), body.nodes.end() - 1, body.nodes.end());
  }
}

/// ONNX sets names that start with two underscores aside for tools, and these operators allow any attribute.
bool is_without_meaning(const std::string& attribute, const Schema& schema) {
  const bool allows_any = schema.name == "LayerNormalization" || schema.name == "SimplifiedLayerNormalization";
  return !schema.attribute(attribute) && (attribute.starts_with("__") || (schema.domain.empty() && allows_any));
}

}  // namespace

/// The names of one graph. An input of a function that the call leaves out is null.
struct GraphReader::Scope {
  ir::Graph& graph;
  const Opsets& opsets;
  /// Those of the call, in a function.
  const Attributes& arguments;
  const Scope* parent = nullptr;
  boost::unordered_flat_map<std::string_view, ir::Value*> values;

  void define(const std::string& name, ir::Value* value) {
    if (!values.emplace(name, value).second) fail("the value '{}' is defined twice", name);
  }

  ir::Value* find(const std::string& name) const {
    if (name.empty()) return nullptr;
    for (const Scope* scope = this; scope; scope = scope->parent) {
      if (const auto found = scope->values.find(name); found != scope->values.end()) return found->second;
    }
    fail("the value '{}' is used but never defined", name);
  }

  void declare(const RepeatedPtrField<onnx::ValueInfoProto>& infos) {
    for (const auto& info : infos) {
      const auto found = values.find(info.name());
      if (found == values.end() || !found->second || !found->second->producer) continue;
      found->second->type = refined(found->second->type, from_proto(info.type()));
    }
  }

  void annotate(const RepeatedPtrField<onnx::ValueInfoProto>& infos) {
    for (const auto& info : infos) {
      const auto found = values.find(info.name());
      if (found != values.end() && found->second) found->second->notes = joined(found->second->notes, notes_of(info));
    }
  }

  std::map<std::string, Array> unread_constants(const std::set<std::string>& names) const {
    std::map<std::string, Array> constants;
    for (const std::string& name : names) {
      for (const Scope* scope = this; scope; scope = scope->parent) {
        const auto found = scope->values.find(name);
        if (found == scope->values.end()) continue;
        if (found->second && found->second->constant) constants[name] = found->second->constant;
        break;
      }
    }
    if (!constants.empty()) ir::for_each_use(graph, [&](const ir::Value* use) { constants.erase(use->name); });
    return constants;
  }

  void add_output(const std::string& name) const {
    if (!graph.outputs.emplace_back(find(name))) fail("the output '{}' has no value", name);
  }

  void add_initializer(const onnx::TensorProto& tensor, Array array) {
    ir::Value* value = graph.add_constant(std::move(array), tensor.name());
    value->notes = notes_of(tensor);
    // Runtimes accept a repeated initializer, and take the last.
    values[tensor.name()] = value;
  }
};

Attributes GraphReader::attributes_of(const onnx::NodeProto& node, const Attributes& arguments) {
  Attributes attributes;
  for (const AttributeProto& attribute : node.attribute()) {
    if (attribute.ref_attr_name().empty()) {
      attributes[attribute.name()] = &attribute;
    } else if (const auto given = arguments.find(attribute.ref_attr_name()); given != arguments.end()) {
      attributes[attribute.name()] = given->second;
    }
  }
  return attributes;
}

Array GraphReader::read(const onnx::TensorProto& tensor) { return from_proto(tensor); }

Array GraphReader::read(const onnx::SparseTensorProto& /*tensor*/) { fail("only models may have sparse tensors"); }

void GraphReader::read_main_graph(onnx::ModelProto& proto, ir::Graph& graph, const Extras& extras) {
  opsets_ = read_opsets(proto.opset_import());
  const Attributes none;
  Scope scope{graph, opsets_, none};
  for (onnx::TensorProto& tensor : *proto.mutable_graph()->mutable_initializer()) {
    scope.add_initializer(tensor, take(tensor));
  }
  // Before IR version 4, every initializer had to be listed as an input too.
  fill_graph(scope, proto.graph(), proto.ir_version() >= 4, extras);
}

std::unique_ptr<ir::Graph> GraphReader::read_body(const onnx::FunctionProto& function, const onnx::NodeProto& call,
                                                  Attributes arguments, bool all_outputs) {
  if (call.input_size() > function.input_size() || call.output_size() > function.output_size()) {
    fail("the function '{}' has {} inputs and {} outputs, but a call has {} and {}", function.name(),
         function.input_size(), function.output_size(), call.input_size(), call.output_size());
  }
  for (const AttributeProto& fallback : function.attribute_proto()) arguments.emplace(fallback.name(), &fallback);
  auto graph = std::make_unique<ir::Graph>();
  const Opsets opsets = read_opsets(function.opset_import(), opsets_);
  Scope scope{*graph, opsets, arguments};
  for (int i = 0; i < function.input_size(); ++i) {
    const bool is_given = i < call.input_size() && !call.input(i).empty();
    scope.define(function.input(i), is_given ? graph->add_input({}, function.input(i)) : nullptr);
  }
  add_nodes(scope, function.node());
  scope.annotate(function.value_info());
  graph->notes = notes_of(function);
  for (int i = 0; i < function.output_size(); ++i) {
    if (all_outputs || (i < call.output_size() && !call.output(i).empty())) scope.add_output(function.output(i));
  }
  return graph;
}

void GraphReader::fill_graph(Scope& scope, const onnx::GraphProto& proto, bool inputs_may_have_defaults,
                             const Extras& extras) {
  scope.graph.name = proto.name();
  for (const auto& sparse : proto.sparse_initializer()) {
    scope.add_initializer(sparse.values(), read(sparse));
  }
  for (const auto& input : proto.input()) {
    const auto found = scope.values.find(input.name());
    if (found == scope.values.end() || !found->second->constant) {
      scope.define(input.name(), scope.graph.add_input(from_proto(input.type()), input.name()));
    } else if (inputs_may_have_defaults) {
      ir::Value* value = scope.graph.inputs.emplace_back(found->second);
      value->default_value = std::exchange(value->constant, {});
      if (const Type declared = from_proto(input.type())) value->type = declared;
      if (value->type.dtype() != value->default_value.dtype()) {
        fail("the input '{}' is {}, but its default is {}", input.name(), value->type.str(),
             value->default_value.type().str());
      }
    }
  }
  add_nodes(scope, proto.node());
  scope.declare(proto.output());
  scope.declare(proto.value_info());
  for (const auto* infos : {&proto.input(), &proto.value_info(), &proto.output()}) scope.annotate(*infos);
  for (const ir::Value* input : scope.graph.inputs) scope.graph.declared_inputs.push_back({input->name, input->type});
  for (const auto& output : proto.output()) {
    scope.add_output(output.name());
    scope.graph.declared_outputs.push_back({output.name(), from_proto(output.type()), notes_of(output)});
  }
  std::set<std::string> named = names_in_extras(proto);
  named.insert(extras.names.begin(), extras.names.end());
  scope.graph.notes = notes_of(proto, extras.proto, scope.unread_constants(named));
}

std::unique_ptr<ir::Graph> GraphReader::region(const Scope& outer, const onnx::GraphProto& proto) {
  auto graph = std::make_unique<ir::Graph>();
  Scope scope{*graph, outer.opsets, outer.arguments, &outer};
  for (const auto& tensor : proto.initializer()) scope.add_initializer(tensor, read(tensor));
  fill_graph(scope, proto, false, {});
  return graph;
}

void GraphReader::reach(int nesting) {
  if (nesting > most_nesting) fail("its graphs and functions nest more than {} deep", most_nesting);
  deepest_ = std::max(deepest_, nesting);
}

void GraphReader::add_nodes(Scope& scope, const NodeProtos& nodes) {
  reach(++nesting_);
  for (const onnx::NodeProto* node : in_execution_order(nodes)) add_node(scope, *node);
  --nesting_;
}

void GraphReader::add_node(Scope& scope, const onnx::NodeProto& proto) {
  const std::string domain = canonical_domain(proto.domain());
  const Attributes attributes = attributes_of(proto, scope.arguments);
  if (domain.empty() && proto.op_type() == "Constant") {
    if (attributes.size() != 1 || proto.output_size() != 1) fail("a Constant needs one value and one output");
    ir::Value* value = scope.graph.add_constant(constant(*attributes.begin()), proto.output(0));
    value->notes = notes_of_constant(proto, *attributes.begin()->second);
    return scope.define(proto.output(0), value);
  }
  std::vector<ir::Value*> inputs;
  for (const std::string& input : proto.input()) inputs.push_back(scope.find(input));
  ir::Node& node = *scope.graph.add_node(proto.op_type(), std::move(inputs), 0, {}, domain);
  node.name = proto.name();
  node.notes = notes_of(proto, attributes);

  const onnx::FunctionProto* function = link(node, proto, attributes);
  const Schema* schema = function ? nullptr : make_operator(node, scope, attributes);
  const size_t outputs = function ? function->output_size() : proto.output_size();
  for (size_t i = 0; i < outputs; ++i) {
    const bool is_named = std::cmp_less(i, proto.output_size()) && !proto.output(i).empty();
    const Parameter* parameter = schema ? parameter_at(schema->outputs, i) : nullptr;
    const bool is_required = parameter ? parameter->arity != Parameter::Arity::optional : node.version == 0 && !schema;
    ir::Value* value = node.outputs.emplace_back(is_named || is_required ? scope.graph.add_value() : nullptr);
    if (value) value->producer = &node;
    if (is_named) {
      value->name = proto.output(i);
      scope.define(proto.output(i), value);
    }
  }
}

const Schema* GraphReader::make_operator(ir::Node& node, const Scope& scope, const Attributes& attributes) {
  const auto opset = scope.opsets.find(node.domain);
  // ONNX Runtime takes the newest opset of a domain that the model does not import.
  node.version = opset != scope.opsets.end() ? opset->second : std::max(newest_opset(node.domain), 1);
  // It also had some operators, such as LayerNormalization, before they were standard.
  if (!find_schema(node.domain, node.op, node.version) && find_schema(node.domain, node.op)) node.version = 0;
  const Schema* schema = find_schema(node.domain, node.op, node.version);
  for (const auto& [name, attribute] : attributes) {
    if (schema && is_without_meaning(name, *schema)) continue;
    if (attribute->type() == AttributeProto::GRAPH) {
      node.regions.push_back({name, region(scope, attribute->g())});
      if (node.is("Loop")) make_loop_inputs_scalar(*node.regions.back().graph);
    } else {
      node.attributes.push_back({name, value_of(*attribute)});
    }
  }
  return schema;
}

AttributeValue GraphReader::value_of(const AttributeProto& attribute) {
  if (attribute.type() == AttributeProto::TENSOR) return read(attribute.t());
  if (attribute.type() == AttributeProto::SPARSE_TENSOR) return read(attribute.sparse_tensor());
  return from_proto(attribute);
}

Array GraphReader::constant(const Attributes::value_type& attribute) {
  const AttributeValue value = value_of(*attribute.second);
  if (const auto* array = std::get_if<Array>(&value)) return *array;
  Array array;
  const auto try_as = [&]<class T>(DType dtype, const T* /*tag*/) {
    if (const T* one = std::get_if<T>(&value)) array = Array::copy_of(dtype, {}, one);
    if (const auto* list = std::get_if<std::vector<T>>(&value)) {
      array = Array::copy_of(dtype, std::array{std::ssize(*list)}, list->data());
    }
  };
  try_as(DType::int64, std::get_if<int64_t>(&value));
  try_as(DType::float32, std::get_if<float>(&value));
  try_as(DType::string, std::get_if<std::string>(&value));
  if (!array) fail("a Constant cannot have the attribute '{}'", attribute.first);
  return array;
}

}  // namespace clew::ops
