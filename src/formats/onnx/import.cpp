#include "formats/onnx/import.h"

#include <set>

#include "formats/onnx/checks.h"
#include "formats/onnx/stand_ins.h"
#include "formats/onnx/training.h"
#include "ir/names.h"
#include "ops/libonnx/graph_reader.h"
#include "ops/registry.h"
#include "ops/upgrade.h"
#include "types/fail.h"

namespace clew::formats {
namespace {

/// Functions that call each other twice over grow exponentially when they are inlined.
constexpr size_t most_inlined_nodes = 20'000'000;

class Importer : ops::GraphReader {
 public:
  explicit Importer(TensorReader tensors) : tensors_(std::move(tensors)) {}

  ir::Model model(onnx::ModelProto& proto) {
    for (const auto& function : proto.functions()) {
      definitions_[{ops::canonical_domain(function.domain()), function.name(), function.overload()}] = &function;
    }
    ir::Model model{.doc = proto.doc_string(), .domain = proto.domain(), .version = proto.model_version()};
    model.producer = proto.producer_name();
    for (const auto& entry : proto.metadata_props()) model.metadata[entry.key()] = entry.value();
    for (const auto& output : proto.graph().output()) model.output_names.push_back(output.name());
    Extras extras{model_extras_of(proto, tensors_)};
    extras.names = training_names(extras.proto).outer;
    read_main_graph(proto, *model.graph, extras);
    model.functions = std::move(functions_);
    return model;
  }

 private:
  /// A function as it is with certain attributes and inputs.
  struct Instance {
    std::string name;
    size_t inlined_nodes = 0;
    int nesting = 0;
  };

  Array read(const onnx::TensorProto& tensor) override { return tensors_.read(tensor); }
  Array take(onnx::TensorProto& tensor) override { return tensors_.take(tensor); }
  Array read(const onnx::SparseTensorProto& tensor) override { return tensors_.read(tensor); }

  const onnx::FunctionProto* link(ir::Node& node, const onnx::NodeProto& proto,
                                  const ops::Attributes& attributes) override {
    ++inlined_nodes_;
    const auto function = definitions_.find({node.domain, proto.op_type(), proto.overload()});
    if (function == definitions_.end()) return nullptr;
    make_call(node, *function->second, proto, attributes);
    return function->second;
  }

  void make_call(ir::Node& node, const onnx::FunctionProto& function, onnx::NodeProto call,
                 const ops::Attributes& attributes) {
    std::string key;
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      if (!node.inputs[i]) call.set_input(static_cast<int>(i), "");
      key += node.inputs[i] ? '1' : '0';
    }
    for (const auto& [name, value] : attributes) key += fmt::format("{:?}{:?}", name, value->SerializeAsString());
    std::erase(node.inputs, nullptr);

    Instance& instance = instances_[{&function, key}];
    if (instance.name.empty()) {
      if (!open_.insert(&function).second) fail("the function '{}' calls itself", function.name());
      const size_t nodes_before = std::exchange(inlined_nodes_, 0);
      const int deepest_before = std::exchange(deepest_, nesting_);
      auto graph = read_body(function, call, attributes, true);
      instance = {function_names_[node.domain].claim(function.name()), std::exchange(inlined_nodes_, nodes_before),
                  std::exchange(deepest_, deepest_before) - nesting_};
      functions_.push_back({node.domain, instance.name, std::move(graph)});
      open_.erase(&function);
    }
    node.op = instance.name;
    reach(nesting_ + instance.nesting);
    inlined_nodes_ += instance.inlined_nodes;
    if (inlined_nodes_ > most_inlined_nodes) fail("its functions expand to more than {} nodes", most_inlined_nodes);
  }

  TensorReader tensors_;
  /// By domain, name and overload.
  std::map<std::array<std::string, 3>, const onnx::FunctionProto*> definitions_;
  std::map<std::pair<const onnx::FunctionProto*, std::string>, Instance> instances_;
  std::map<std::string, ir::Names> function_names_;
  std::set<const onnx::FunctionProto*> open_;
  std::vector<ir::Function> functions_;
  size_t inlined_nodes_ = 0;
};

}  // namespace

ir::Model import_model(onnx::ModelProto proto, TensorReader tensors) {
  ir::Model model = Importer(std::move(tensors)).model(proto);
  ops::upgrade(model);
  restore_checks(*model.graph);
  restore_functions(*model.graph);
  return model;
}

}  // namespace clew::formats
