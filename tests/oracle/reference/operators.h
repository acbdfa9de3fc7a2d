// The reference's table of operators. It shares no code with a back end.
#pragma once

#include <map>
#include <string>

#include "ir/graph.h"
#include "oracle/reference/tensor.h"

namespace clew::oracle {

struct Call {
  const ir::Node& node;
  std::vector<Tensor> inputs;
  bool allows_winograd = false;

  const Tensor& operator[](size_t i) const { return inputs[i]; }
  bool has(size_t i) const { return node.input(i) != nullptr; }
  int64_t integer(std::string_view name, int64_t otherwise = 0) const { return node.get(name, otherwise); }
  bool flag(std::string_view name, bool otherwise = false) const { return integer(name, otherwise ? 1 : 0) != 0; }
  /// An axis of the first input.
  int64_t axis(int64_t otherwise) const { return inputs[0].axis(integer("axis", otherwise)); }
};

struct Operator {
  enum Reading : uint8_t {
    /// Sees floats, so products are rounded first.
    floats,
    /// Adds its operands, and so may fuse with a product.
    terms,
    /// Passes elements on as they are.
    view,
  };

  Tensor (*evaluate)(const Call&);
  Reading reading = floats;
};

using Operators = std::map<std::string, Operator>;

Operators elementwise_operators();
Operators view_operators();
Operators reduction_operators();
Operators product_operators();
Operators window_operators();

// Folds that reductions and pools share.
Range mean_of(std::span<const Range> terms);
Range largest_of(std::span<const Range> elements);

}  // namespace clew::oracle
