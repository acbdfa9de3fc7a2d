// Appends nodes to a graph: how a pass says what to compute.
#pragma once

#include <functional>

#include "ir/graph.h"

namespace clew::ir {

using Values = std::vector<Value*>;

/// As in `b("Mul", {b("Concat", {x, y}, {{"axis", 0}}), b.like(x, 0.5)})`. Outside `ai.onnx` an operator's name
/// starts with its domain, as "com.microsoft.Gelu" does.
class Builder {
 public:
  /// Types a node's outputs, or throws. The layers above have one: `ops::infer`.
  using Infer = void (*)(Node&);
  using Attributes = std::vector<Attribute>;
  /// These fill a region through the builder that they are given, and return its outputs. They may read outer values.
  using Branch = std::function<Values(const Builder&)>;
  using Body = std::function<Values(const Builder&, const Values& inputs)>;

  /// Without `infer`, results have no types. `location` is the user's line that the nodes stand for.
  explicit Builder(Graph& graph, Infer infer = nullptr, std::string location = {})
      : graph_(graph), infer_(infer), location_(std::move(location)) {}

  Graph& graph() const { return graph_; }

  Value* operator()(std::string_view op, Values inputs, Attributes attributes = {}) const;
  Values several(size_t outputs, std::string_view op, Values inputs, Attributes attributes = {},
                 std::vector<Region> regions = {}) const;
  /// A node's outputs are values of the graph that nothing else defines. If inference throws, no node is added.
  Node& add(Node node) const;
  /// Values for that.
  Values undefined(size_t count) const;

  Value* cast(Value* x, DType to) const { return (*this)("Cast", {x}, {{"to", static_cast<int64_t>(to)}}); }
  /// A 0 in `shape` means no elements.
  Value* reshape(Value* x, Value* shape) const { return (*this)("Reshape", {x, shape}, {{"allowzero", 1}}); }
  Value* shift_left(Value* x, Value* by) const { return (*this)("BitShift", {x, by}, {{"direction", "LEFT"}}); }
  Value* shift_right(Value* x, Value* by) const { return (*this)("BitShift", {x, by}, {{"direction", "RIGHT"}}); }

  Value* constant(Array array, std::string name = {}) const;
  Value* integer(DType type, int64_t value) const { return constant(Array::from_integers(type, {}, {&value, 1})); }
  Value* real(DType type, double value) const { return constant(Array::from_reals(type, {}, {&value, 1})); }
  Value* list(const std::vector<int64_t>& values, DType type = DType::int64) const;
  /// Numbers with the element type of `x`, whether or not that is known.
  Value* like(Value* x, double value) const { return like(x, {}, {&value, 1}); }
  Value* like(Value* x, Sizes shape, std::span<const double> values) const;

  Region region(std::string name, std::span<const Type> inputs, const Body& body) const;
  Values branch(Value* condition, const Branch& then, const Branch& otherwise) const;
  /// The body takes the trip's number, the condition and the state, and gives the condition, the state and slices to
  /// stack. While it is built, the state has its first types. `trips` and `condition` may be null.
  Values loop(Value* trips, Value* condition, const Values& state, const Body& body) const;
  /// The body takes the state and a slice of each of `scanned`, and gives the state and slices to stack.
  Values scan(const Values& state, const Values& scanned, const Body& body, Attributes attributes = {}) const;

 private:
  Graph& graph_;
  Infer infer_;
  std::string location_;
};

}  // namespace clew::ir
