#include "formats/onnx/training.h"

#include "ops/libonnx/notes.h"
#include "ops/registry.h"
#include "ops/upgrade.h"
#include "types/fail.h"

namespace clew::formats {
namespace {

using onnx::GraphProto;

void add_with_bodies(const GraphProto& graph, std::vector<const GraphProto*>& graphs) {
  graphs.push_back(&graph);
  for (const onnx::NodeProto& node : graph.node()) {
    for (const onnx::AttributeProto& attribute : node.attribute()) {
      if (attribute.has_g()) add_with_bodies(attribute.g(), graphs);
    }
  }
}

std::vector<const GraphProto*> training_graphs(const onnx::ModelProto& model) {
  std::vector<const GraphProto*> graphs;
  for (const onnx::TrainingInfoProto& training : model.training_info()) {
    if (training.has_initialization()) add_with_bodies(training.initialization(), graphs);
    if (training.has_algorithm()) add_with_bodies(training.algorithm(), graphs);
  }
  return graphs;
}

void embed(onnx::TensorProto& tensor, TensorReader& tensors) {
  if (tensor.data_location() != onnx::TensorProto::EXTERNAL) return;
  tensor.set_raw_data(bytes_of(tensors.read(tensor)));
  tensor.clear_data_location();
  tensor.clear_external_data();
}

void embed(GraphProto& graph, TensorReader& tensors) {
  for (onnx::TensorProto& tensor : *graph.mutable_initializer()) embed(tensor, tensors);
  for (onnx::NodeProto& node : *graph.mutable_node()) {
    for (onnx::AttributeProto& attribute : *node.mutable_attribute()) {
      if (attribute.has_t()) embed(*attribute.mutable_t(), tensors);
      if (attribute.has_g()) embed(*attribute.mutable_g(), tensors);
    }
  }
}

void embed_training_tensors(onnx::ModelProto& model, TensorReader& tensors) {
  for (onnx::TrainingInfoProto& training : *model.mutable_training_info()) {
    if (training.has_initialization()) embed(*training.mutable_initialization(), tensors);
    if (training.has_algorithm()) embed(*training.mutable_algorithm(), tensors);
  }
}

}  // namespace

TrainingNames training_names(const onnx::ModelProto& model) {
  TrainingNames names;
  std::set<std::string> defined;
  for (const GraphProto* graph : training_graphs(model)) {
    for (const auto& input : graph->input()) defined.insert(input.name());
    for (const auto& tensor : graph->initializer()) defined.insert(tensor.name());
    for (const auto& sparse : graph->sparse_initializer()) defined.insert(sparse.values().name());
    for (const auto& output : graph->output()) names.mentioned.insert(output.name());
    for (const onnx::NodeProto& node : graph->node()) {
      names.mentioned.insert(node.input().begin(), node.input().end());
      defined.insert(node.output().begin(), node.output().end());
    }
  }
  for (const onnx::TrainingInfoProto& training : model.training_info()) {
    for (const auto* bindings : {&training.initialization_binding(), &training.update_binding()}) {
      for (const auto& binding : *bindings) names.mentioned.insert({binding.key(), binding.value()});
    }
  }
  for (const std::string& name : names.mentioned) {
    if (!name.empty() && !defined.contains(name)) names.outer.insert(name);
  }
  names.mentioned.insert(defined.begin(), defined.end());
  return names;
}

onnx::ModelProto model_extras_of(const onnx::ModelProto& proto, TensorReader& tensors) {
  onnx::ModelProto extras;
  if (proto.configuration().empty() && proto.training_info().empty()) return extras;
  extras.set_ir_version(proto.ir_version());
  *extras.mutable_configuration() = proto.configuration();
  *extras.mutable_training_info() = proto.training_info();
  if (!proto.training_info().empty()) *extras.mutable_opset_import() = proto.opset_import();
  for (const onnx::FunctionProto& function : proto.functions()) {
    onnx::FunctionProto& named = *extras.add_functions();
    named.set_domain(function.domain());
    named.set_name(function.name());
  }
  embed_training_tensors(extras, tensors);
  if (extras.ByteSizeLong() > ops::most_message_bytes) fail("its training information is larger than 2 GiB");
  return extras;
}

void check_training_operators(const onnx::ModelProto& model, const ops::Opsets& from, const ops::Opsets& to) {
  for (const GraphProto* graph : training_graphs(model)) {
    for (const onnx::NodeProto& node : graph->node()) {
      const std::string domain = ops::canonical_domain(node.domain());
      for (const onnx::FunctionProto& function : model.functions()) {
        if (ops::canonical_domain(function.domain()) != domain || function.name() != node.op_type()) continue;
        fail("cannot save the model's training information, which calls the function '{}'; {}", function.name(),
             ops::way_out);
      }
      if (!from.contains(domain)) continue;
      const ops::Schema* old = ops::find_schema(domain, node.op_type(), from.at(domain));
      if (!old || old == ops::find_schema(domain, node.op_type(), to.at(domain))) continue;
      if (to.at(domain) < from.at(domain) || ops::needs_upgrade(*old)) {
        fail("cannot save at opset {} of {}: the model's training information has a {} of opset {}; {}", to.at(domain),
             ops::domain_name(domain), node.op_type(), from.at(domain), ops::way_out);
      }
    }
  }
}

}  // namespace clew::formats
