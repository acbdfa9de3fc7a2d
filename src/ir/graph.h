// The graph IR: ONNX operators in SSA form, with nested regions for control flow.
#pragma once

#include <deque>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "clew/array.h"
#include "clew/attribute.h"

namespace clew::ir {

struct Graph;
struct Node;

/// What a file says about one of its parts. It is saved again, and has no bearing on results.
struct Remarks {
  std::string doc;
  std::map<std::string, std::string> metadata;
  /// Serialized ONNX messages with only the fields that Clew does not interpret: the part's own, and, of a main graph,
  /// its model's.
  std::string extras, model_extras;
  /// Of a graph: the constants that those name and that no node reads.
  std::map<std::string, Array> constants;
};
/// Null if there are none.
using Notes = std::shared_ptr<const Remarks>;

/// A graph's input, a constant or a node's output. Regions use the values of the graphs around them directly.
struct Value {
  Graph* owner = nullptr;
  /// Null for inputs and constants.
  Node* producer = nullptr;
  /// As much as is known. Only the sizes of the main graph's inputs are promises; others are hints.
  Type type;
  /// A hint, which may be empty or repeated. Only the main graph's inputs and outputs keep theirs for certain.
  std::string name;
  /// Set for constants only. There are no Constant nodes.
  Array constant;
  /// What an input of the main graph is when the caller leaves it out.
  Array default_value;
  Notes notes;
};

/// A graph attribute, such as "body" or "then_branch".
struct Region {
  std::string name;
  std::unique_ptr<Graph> graph;
};

struct Node {
  /// Empty for `ai.onnx`.
  std::string domain;
  std::string op;
  /// 0 for the operator's newest version that is not deprecated, to which import upgrades nodes. Otherwise the opset
  /// of `domain` that the node must stay at, as one does that Clew does not fully understand.
  int version = 0;
  std::string name;
  /// The user's "file:line", where the node was traced.
  std::string location;
  /// Null stands for an optional input or output that is left out.
  std::vector<Value*> inputs, outputs;
  /// One that is absent has the schema's default.
  std::vector<Attribute> attributes;
  std::vector<Region> regions;
  Notes notes;

  bool is(std::string_view standard_op) const { return domain.empty() && op == standard_op; }
  /// Null if left out or past the end.
  Value* input(size_t i) const { return i < inputs.size() ? inputs[i] : nullptr; }
  Value* output(size_t i) const { return i < outputs.size() ? outputs[i] : nullptr; }
  Graph& region(std::string_view name) const;
  const AttributeValue* attribute(std::string_view name) const;
  void set(std::string name, AttributeValue value);

  /// Null if the attribute is absent. Throws if it has another type.
  template <class T>
  const T* find(std::string_view name) const {
    const AttributeValue* value = attribute(name);
    if (value && !std::holds_alternative<T>(*value)) fail_attribute_type(name);
    return std::get_if<T>(value);
  }
  template <class T>
  T get(std::string_view name, const T& otherwise = {}) const {
    const T* value = find<T>(name);
    return value ? *value : otherwise;
  }

  /// For messages: the operator, with the node's name and location if it has them.
  std::string describe() const;

 private:
  [[noreturn]] void fail_attribute_type(std::string_view name) const;
};

/// An input or output of a graph, as a file gave it.
struct Declaration {
  std::string name;
  Type type;
  Notes notes;
};

/// Values point to their graph, so a graph never moves.
struct Graph {
  std::string name;
  /// An output may be any visible value, also an input, a constant or a value of an enclosing graph.
  std::vector<Value*> inputs, outputs;
  /// In an order of execution.
  std::vector<std::unique_ptr<Node>> nodes;
  /// Empty unless the graph was loaded. Inference leaves these alone, since an operator may read them in its bodies.
  std::vector<Declaration> declared_inputs, declared_outputs;
  /// Of a function's body, the function's.
  Notes notes;

  Graph() = default;
  Graph(const Graph&) = delete;
  Graph& operator=(const Graph&) = delete;

  Value* add_input(Type type, std::string name = {});
  Value* add_constant(Array array, std::string name = {});
  /// Appends a node with `outputs` new values of unknown type.
  Node* add_node(std::string op, std::vector<Value*> inputs, size_t outputs = 1, std::vector<Attribute> attributes = {},
                 std::string domain = {});
  /// A value of this graph that is not yet defined.
  Value* add_value(Type type = {}, std::string name = {});
  /// None if the output was not declared.
  Type declared_type(size_t output) const {
    return output < declared_outputs.size() ? declared_outputs[output].type : Type();
  }

 private:
  std::deque<Value> values_;
};

/// A model-local function: nodes of its domain and name call it. It has no attributes and no optional inputs.
struct Function {
  std::string domain, name;
  std::unique_ptr<Graph> body;
};

struct Model {
  std::unique_ptr<Graph> graph = std::make_unique<Graph>();
  /// One for each of the graph's outputs.
  std::vector<std::string> output_names;
  std::vector<Function> functions;
  std::string doc;
  std::map<std::string, std::string> metadata;
  /// As a file gave them, to be saved again.
  std::string domain;
  int64_t version = 0;
  /// The program that wrote the file.
  std::string producer;

  /// Null if the node is an operator.
  const Function* function_called_by(const Node& node) const;
};

/// The values of enclosing graphs, constants too, that a node's regions read, in order of first use.
std::vector<Value*> captures(const Node& node);
/// The node's inputs that are present, and then its captures.
std::vector<Value*> operands_of(const Node& node);

/// A deep copy that shares the arrays.
Model clone(const Model& model);

/// A model of one node. Its inputs are the node's inputs that are present and then its captures, with the given
/// types; an entry of `constants` that is set takes the place of its input. Its outputs are those that are present.
Model isolate(const Node& node, std::span<const Type> types, std::span<const Array> constants = {});

}  // namespace clew::ir
