// The table of operators that the native back end lowers, and what a row gets to work with.
#pragma once

#include <string_view>

#include "ir/graph.h"
#include "native/lower/builder.h"
#include "ops/schema.h"

namespace clew::native {

/// One node being lowered.
struct Call {
  Builder& b;
  const ir::Node& node;
  Lazies inputs;
  /// Lowers a region with these arguments.
  std::function<Results(const ir::Graph&, const Lazies&)> lower_region;

  bool has(size_t i) const { return i < inputs.size() && inputs[i]; }
  Lazy operator[](size_t i) const;
  /// Empty if the input is left out.
  Lazy optional(size_t i) const { return has(i) ? inputs[i] : Lazy(); }
  /// An attribute, or its schema's default. `otherwise` is for one that has none, or that some of the operators which
  /// share a lowering lack. Such a flag is false, and such a list empty.
  int64_t integer(std::string_view name, std::optional<int64_t> otherwise = {}) const {
    return ops::attribute(node, name, otherwise);
  }
  bool flag(std::string_view name) const { return integer(name, 0) != 0; }
  float real(std::string_view name, std::optional<float> otherwise = {}) const {
    return ops::attribute(node, name, otherwise);
  }
  std::string text(std::string_view name, const std::optional<std::string>& otherwise = {}) const {
    return ops::attribute(node, name, otherwise);
  }
  std::vector<int64_t> integers(std::string_view name, const std::vector<int64_t>& otherwise = {}) const {
    return ops::attribute(node, name, std::optional(otherwise));
  }
  /// The attribute "axis", as a position.
  size_t axis(size_t rank) const;
  /// The position of an attribute's text among the choices; 0 for an operator that lacks it.
  size_t choice(std::string_view name, std::initializer_list<std::string_view> choices) const;
  /// An input that must have this shape, in which an empty size stands for any.
  Lazy shaped(size_t i, std::string_view what, const Exprs& shape) const;
  /// The element of an input that has just one, as int64.
  Expr index(size_t i, std::string_view what) const { return cast(DType::int64, b.only_element((*this)[i], what)); }
  /// The elements of an input, as int64. None if their number is not known.
  std::optional<Exprs> indices(size_t i) const;
  /// The same where their number follows from something else, so that the input's own size may depend on data.
  Exprs indices(size_t i, size_t count, std::string_view what) const;
  /// The elements of an input on which the code depends, such as axes. Empty if it is left out.
  std::optional<std::vector<int64_t>> known(size_t i, std::string_view what) const;
  /// The first result of another row of the table, which must not refuse. It gets the operands as they are, and this
  /// node's attributes but for those given.
  Lazy as(std::string_view name, Lazies operands, std::vector<Attribute> attributes = {}) const;
};

using Lowering = std::function<Results(const Call&)>;
/// Says why a node cannot be lowered, if it cannot.
using Objection = std::function<std::optional<Refusal>(const Call&)>;
Lowering unless(Objection objection, Lowering lower);

struct Operator {
  /// float16 and bfloat16 are storage types. Most operators get them as float. Those that only move elements do so
  /// too if some are floats already, which stay unrounded that way.
  enum Halves : uint8_t { widened, moved, as_they_are };

  /// Outside `ai.onnx` the domain comes first, as in "com.microsoft.Gelu".
  std::string_view name;
  Lowering lower;
  Halves halves = widened;
  /// Whether inputs may be sequences and optionals.
  bool takes_containers = false;
};
using Operators = std::vector<Operator>;

Operators algebra_operators();
Operators attention_operators();
Operators check_operators();
Operators coded_product_operators();
Operators control_operators();
Operators elementwise_operators();
Operators embedding_operators();
Operators expert_operators();
Operators fused_operators();
Operators image_layout_operators();
Operators indexing_operators();
Operators low_bit_operators();
Operators ml_operators();
Operators optimiser_operators();
Operators prefix_operators();
Operators packed_operators();
Operators product_operators();
Operators quantized_operators();
Operators quantized_layer_operators();
Operators random_operators();
Operators recurrent_operators();
Operators reduction_operators();
Operators resize_operators();
Operators sampling_operators();
Operators selection_operators();
Operators box_operators();
Operators sequence_operators();
Operators shape_operators();
Operators signal_operators();
Operators svm_operators();
Operators transposed_window_operators();
Operators tree_operators();
Operators window_operators();

/// Null if there is no row for the node.
const Operator* find_operator(const ir::Node& node);

}  // namespace clew::native
