#include "native/lower/operators.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <map>

#include "native/lower/tensors.h"
#include "types/fail.h"

namespace clew::native {

Lazy Call::operator[](size_t i) const {
  if (!has(i)) fail("input {} is missing", i);
  return inputs[i];
}

size_t Call::axis(size_t rank) const { return resolve_axis(integer("axis"), rank); }

size_t Call::choice(std::string_view name, std::initializer_list<std::string_view> choices) const {
  const std::string given = text(name, std::string(*choices.begin()));
  const auto* found = std::ranges::find(choices, given);
  if (found == choices.end())
    fail("{} must be one of {}, but is \"{}\"", name, fmt::join(std::span(choices), ", "), given);
  return found - choices.begin();
}

Lazy Call::shaped(size_t i, std::string_view what, const Exprs& shape) const {
  return require_shape(b, (*this)[i], what, shape);
}

std::optional<Exprs> Call::indices(size_t i) const {
  auto values = b.elements((*this)[i]);
  if (values) std::ranges::transform(*values, values->begin(), [](Expr x) { return cast(DType::int64, x); });
  return values;
}

Exprs Call::indices(size_t i, size_t count, std::string_view what) const {
  const Lazy list = (*this)[i];
  b.require(equal(list.size(), count), fmt::format("{} must have {} entries, but has {{}}", what, count),
            {list.size()});
  Exprs values;
  for (size_t k = 0; k < count; ++k) values.push_back(cast(DType::int64, b.bind(list(unravel(k, list.shape())))));
  return values;
}

std::optional<std::vector<int64_t>> Call::known(size_t i, std::string_view what) const {
  const auto elements = has(i) ? indices(i) : Exprs();
  if (!elements) return {};
  std::vector<int64_t> values;
  for (const Expr element : *elements) {
    const auto value = b.known(element, what);
    if (!value) return {};
    values.push_back(*value);
  }
  return values;
}

Lazy Call::as(std::string_view name, Lazies operands, std::vector<Attribute> attributes) const {
  const size_t dot = name.rfind('.');
  ir::Node other{.domain = std::string(name.substr(0, dot == std::string_view::npos ? 0 : dot)),
                 .op = std::string(name.substr(dot + 1)),
                 .attributes = node.attributes};
  for (Attribute& attribute : attributes) other.set(attribute.name, std::move(attribute.value));
  const Results results = find_operator(other)->lower({b, other, std::move(operands), lower_region});
  ensure(!results.refusal, "an operator that another is made of has native code");
  return results[0];
}

Lowering unless(Objection objection, Lowering lower) {
  return [objection = std::move(objection), lower = std::move(lower)](const Call& c) {
    const auto refusal = objection(c);
    return refusal ? *refusal : lower(c);
  };
}

const Operator* find_operator(const ir::Node& node) {
  static const auto table = [] {
    std::map<std::string_view, Operator> rows;
    for (const auto family : {
             algebra_operators,
             attention_operators,
             check_operators,
             coded_product_operators,
             control_operators,
             elementwise_operators,
             embedding_operators,
             expert_operators,
             fused_operators,
             image_layout_operators,
             indexing_operators,
             low_bit_operators,
             ml_operators,
             optimiser_operators,
             prefix_operators,
             packed_operators,
             product_operators,
             quantized_operators,
             quantized_layer_operators,
             random_operators,
             recurrent_operators,
             reduction_operators,
             resize_operators,
             sampling_operators,
             selection_operators,
             box_operators,
             sequence_operators,
             shape_operators,
             signal_operators,
             svm_operators,
             transposed_window_operators,
             tree_operators,
             window_operators,
         }) {
      for (const Operator& row : family()) rows.emplace(row.name, row);
    }
    return rows;
  }();
  const auto found = table.find(node.domain.empty() ? node.op : node.domain + "." + node.op);
  return found == table.end() ? nullptr : &found->second;
}

}  // namespace clew::native
