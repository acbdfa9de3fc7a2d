// Appends standard operators to a graph, in place of one node.
#pragma once

#include <functional>
#include <map>
#include <tuple>
#include <utility>

#include "ir/graph.h"

namespace clew::quant {

struct Emitter {
  using Value = ir::Value*;

  ir::Graph& graph;
  const ir::Node& replaced;
  /// Constants made from others, by source, type and shape, so that a weight of several nodes is still stored once.
  /// Each is paired with its source, whose address must not be used again.
  using Derived = std::map<std::tuple<const void*, DType, std::vector<int64_t>>, std::pair<Array, Array>>;
  Derived* derived = nullptr;

  Value operator()(const char* op, std::vector<Value> inputs, std::vector<Attribute> attributes = {}) const {
    ir::Node* node = graph.add_node(op, std::move(inputs), 1, std::move(attributes));
    node->location = replaced.location;
    return node->outputs[0];
  }
  Value cast(Value x, DType to) const { return (*this)("Cast", {x}, {{"to", static_cast<int64_t>(to)}}); }
  Value left(Value x, Value count) const { return (*this)("BitShift", {x, count}, {{"direction", "LEFT"}}); }
  Value right(Value x, Value count) const { return (*this)("BitShift", {x, count}, {{"direction", "RIGHT"}}); }
  Value reshape(Value x, Value shape) const { return (*this)("Reshape", {x, shape}, {{"allowzero", int64_t{1}}}); }

  Value integer(DType type, int64_t value) const {
    return graph.add_constant(Array::from_integers(type, {}, {&value, 1}));
  }
  Value real(DType type, double value) const { return graph.add_constant(Array::from_reals(type, {}, {&value, 1})); }
  Value list(const std::vector<int64_t>& values, DType type = DType::int64) const {
    const int64_t count = std::ssize(values);
    return graph.add_constant(Array::from_integers(type, {&count, 1}, values));
  }
};

/// Calls `replace` on every node. It appends what computes the node's one output and returns that, or returns null.
void replace_nodes(ir::Model& model, const std::function<ir::Value*(const Emitter&, const ir::Node&)>& replace);

}  // namespace clew::quant
