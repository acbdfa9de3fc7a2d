// From protobuf's graphs to the IR. Nodes keep their opsets, and values have only their declared types.
#pragma once

#include <onnx/onnx_pb.h>

#include <memory>

#include "ir/graph.h"
#include "ops/libonnx/node_order.h"
#include "ops/libonnx/notes.h"
#include "ops/schema.h"

namespace clew::ops {

/// As it is, it reads the bodies of standard operators. The reader of models adds functions and external tensors.
class GraphReader {
 public:
  virtual ~GraphReader() = default;

  /// With references to the `arguments` of an enclosing function filled in.
  static Attributes attributes_of(const onnx::NodeProto& node, const Attributes& arguments);

  /// The function as `call` uses it, with only the inputs that are present, and unless `all_outputs` the outputs.
  std::unique_ptr<ir::Graph> read_body(const onnx::FunctionProto& function, const onnx::NodeProto& call,
                                       Attributes arguments, bool all_outputs);

 protected:
  /// What a model says beside its graph, to be kept in that graph's notes, and the values that it speaks of.
  struct Extras {
    onnx::ModelProto proto;
    std::set<std::string> names;
  };

  /// Takes the main graph's weights out of `proto`.
  void read_main_graph(onnx::ModelProto& proto, ir::Graph& graph, const Extras& extras);
  /// Throws if that is too deep.
  void reach(int nesting);

  virtual Array read(const onnx::TensorProto& tensor);
  virtual Array take(onnx::TensorProto& tensor) { return read(tensor); }
  virtual Array read(const onnx::SparseTensorProto& tensor);
  /// Makes `node` a call, if it names one of the model's functions, and returns that.
  virtual const onnx::FunctionProto* link(ir::Node& /*node*/, const onnx::NodeProto& /*proto*/,
                                          const Attributes& /*attributes*/) {
    return nullptr;
  }

  int nesting_ = 0, deepest_ = 0;

 private:
  struct Scope;

  void fill_graph(Scope& scope, const onnx::GraphProto& proto, bool inputs_may_have_defaults, const Extras& extras);
  std::unique_ptr<ir::Graph> region(const Scope& outer, const onnx::GraphProto& proto);
  void add_nodes(Scope& scope, const NodeProtos& nodes);
  void add_node(Scope& scope, const onnx::NodeProto& proto);
  const Schema* make_operator(ir::Node& node, const Scope& scope, const Attributes& attributes);
  AttributeValue value_of(const onnx::AttributeProto& attribute);
  Array constant(const Attributes::value_type& attribute);

  Opsets opsets_;
};

}  // namespace clew::ops
