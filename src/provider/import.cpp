// The graph becomes ONNX's own message first, so that one reader gives each operator and version its meaning.
#include "provider/import.h"

#include <algorithm>
#include <unordered_set>

#include "formats/onnx/import.h"
#include "ops/libonnx/protos.h"
#include "ops/registry.h"
#include "ort/values.h"
#include "types/fail.h"

namespace clew::provider {
namespace {

/// A smaller weight is copied into the message.
constexpr size_t kLeastBytesBorrowed = 4096;

class Writer {
 public:
  explicit Writer(const Host& host) : host_(host), api_(*host.api) {}

  ir::Model model(const OrtGraph* graph, Nodes nodes, const ValueInfos& outputs) && {
    onnx::ModelProto proto;
    proto.set_ir_version(onnx::IR_VERSION);
    write_opsets(graph, proto);
    onnx::GraphProto& main = *proto.mutable_graph();
    std::unordered_set<const OrtValueInfo*> known;
    for (const OrtNode* node : nodes) {
      for (const OrtValueInfo* result : host_.outputs(node)) known.insert(result);
    }
    for (const OrtNode* node : in_file_order({nodes.begin(), nodes.end()})) {
      for (const OrtValueInfo* operand : host_.operands(node)) {
        if (!known.insert(operand).second) continue;
        host_.is_constant(operand) ? write_weight(operand, main) : describe(operand, *main.add_input());
      }
      write_node(node, main);
    }
    for (const OrtValueInfo* output : outputs) describe(output, *main.add_output());
    return formats::import_model(std::move(proto), formats::TensorReader(std::move(weights_)));
  }

 private:
  /// The host's own order goes depth first, and parts nodes that the exporter wrote together and that would fuse.
  std::vector<const OrtNode*> in_file_order(std::vector<const OrtNode*> nodes) const {
    std::ranges::sort(nodes, {}, [&](const OrtNode* node) { return host_.get<size_t>(api_.Node_GetId, node); });
    return nodes;
  }

  void write_opsets(const OrtGraph* graph, onnx::ModelProto& proto) const {
    const auto count = host_.get<size_t>(api_.Graph_GetNumOperatorSets, graph);
    std::vector<const char*> domains(count);
    std::vector<int64_t> versions(count);
    host_.check(api_.Graph_GetOperatorSets(graph, domains.data(), versions.data(), count));
    for (size_t i = 0; i < count; ++i) {
      onnx::OperatorSetIdProto& opset = *proto.add_opset_import();
      opset.set_domain(domains[i]);
      // Nodes whose operators have changed since the newest opset that Clew knows are not claimed.
      const int newest = ops::newest_opset(ops::canonical_domain(domains[i]));
      opset.set_version(newest > 0 ? std::min<int64_t>(versions[i], newest) : versions[i]);
    }
  }

  void describe(const OrtValueInfo* value, onnx::ValueInfoProto& proto) const {
    proto.set_name(host_.name(value));
    if (const Type type = host_.type(value)) ops::to_proto(type, *proto.mutable_type());
  }

  void write_weight(const OrtValueInfo* value, onnx::GraphProto& graph) {
    const auto* tensor = host_.get<const OrtValue*>(api_.ValueInfo_GetInitializerValue, value);
    if (!tensor) fail("ONNX Runtime does not show the weight '{}'", host_.name(value));
    Array array = ort::borrow_array(host_, tensor);
    onnx::TensorProto& proto = *graph.add_initializer();
    proto.set_name(host_.name(value));
    if (!array.is_borrowed() || array.bytes() < kLeastBytesBorrowed) return ops::to_proto(array, proto);
    ops::describe(array, proto);
    proto.set_data_location(onnx::TensorProto::EXTERNAL);
    onnx::StringStringEntryProto& location = *proto.add_external_data();
    location.set_key("location");
    location.set_value(std::to_string(weights_.size()));
    weights_[location.value()] = std::move(array);
  }

  void write_body(const OrtGraph* body, onnx::GraphProto& proto) {
    for (const OrtValueInfo* input : host_.list(api_.Graph_GetNumInputs, api_.Graph_GetInputs, body))
      describe(input, *proto.add_input());
    for (const OrtValueInfo* weight : host_.list(api_.Graph_GetNumInitializers, api_.Graph_GetInitializers, body))
      write_weight(weight, proto);
    for (const OrtNode* node : in_file_order(host_.nodes(body))) write_node(node, proto);
    for (const OrtValueInfo* output : host_.list(api_.Graph_GetNumOutputs, api_.Graph_GetOutputs, body))
      describe(output, *proto.add_output());
  }

  void write_node(const OrtNode* node, onnx::GraphProto& graph) {
    onnx::NodeProto& proto = *graph.add_node();
    proto.set_name(host_.get<const char*>(api_.Node_GetName, node));
    proto.set_domain(host_.domain(node));
    proto.set_op_type(host_.op(node));
    for (const OrtValueInfo* input : host_.inputs(node)) proto.add_input(host_.name(input));
    for (const OrtValueInfo* output : host_.outputs(node)) {
      proto.add_output(host_.name(output));
      if (output) describe(output, *graph.add_value_info());
    }
    for (const OrtOpAttr* attribute : host_.list(api_.Node_GetNumAttributes, api_.Node_GetAttributes, node)) {
      const std::string name = host_.get<const char*>(api_.OpAttr_GetName, attribute);
      // The API shows no attribute that is a type.
      const bool is_type = proto.op_type() == "Optional" && name == "type";
      const auto kind = is_type ? ORT_OP_ATTR_UNDEFINED : host_.get<OrtOpAttrType>(api_.OpAttr_GetType, attribute);
      if (kind == ORT_OP_ATTR_GRAPH) continue;
      onnx::AttributeProto& written = *proto.add_attribute();
      written.set_name(name);
      ops::to_proto(is_type ? host_.type(host_.outputs(node)[0]).element() : value_of(attribute, kind), written);
    }
    for (const auto& [name, body] : host_.bodies(node)) {
      onnx::AttributeProto& written = *proto.add_attribute();
      written.set_name(name);
      written.set_type(onnx::AttributeProto::GRAPH);
      write_body(body, *written.mutable_g());
    }
  }

  template <class List>
  List read(const OrtOpAttr* attribute, OrtOpAttrType kind) const {
    size_t bytes = 0;
    // This fails for lack of room, and tells how much is needed.
    api_.ReleaseStatus(api_.ReadOpAttr(attribute, kind, nullptr, 0, &bytes));
    List list(bytes / sizeof(typename List::value_type), 0);
    if (bytes > 0) host_.check(api_.ReadOpAttr(attribute, kind, list.data(), bytes, &bytes));
    return list;
  }

  AttributeValue value_of(const OrtOpAttr* attribute, OrtOpAttrType kind) const {
    switch (kind) {
      case ORT_OP_ATTR_INT: return read<std::vector<int64_t>>(attribute, kind).at(0);
      case ORT_OP_ATTR_INTS: return read<std::vector<int64_t>>(attribute, kind);
      case ORT_OP_ATTR_FLOAT: return read<std::vector<float>>(attribute, kind).at(0);
      case ORT_OP_ATTR_FLOATS: return read<std::vector<float>>(attribute, kind);
      case ORT_OP_ATTR_STRING: return read<std::string>(attribute, kind);
      case ORT_OP_ATTR_STRINGS: {
        const auto all = read<std::string>(attribute, kind);
        std::vector<std::string> texts;
        for (size_t start = 0; start < all.size(); start += texts.back().size() + 1) texts.emplace_back(&all[start]);
        return texts;
      }
      case ORT_OP_ATTR_TENSOR: {
        const auto tensor = host_.make(api_.ReleaseValue, api_.OpAttr_GetTensorAttributeAsOrtValue, attribute);
        return ort::borrow_array(host_, tensor.get()).snapshot();
      }
      default:
        fail("ONNX Runtime does not show the attribute '{}'", host_.get<const char*>(api_.OpAttr_GetName, attribute));
    }
  }

  const Host& host_;
  const OrtApi& api_;
  std::map<std::string, Array> weights_;
};

}  // namespace

ir::Model import_nodes(const Host& host, const OrtGraph* graph, Nodes nodes, const ValueInfos& outputs) {
  return Writer(host).model(graph, nodes, outputs);
}

}  // namespace clew::provider
