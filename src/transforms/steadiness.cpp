#include "transforms/steadiness.h"

#include <algorithm>

#include "ir/own_derivatives.h"
#include "ops/traits.h"

namespace clew::transforms {
namespace {

/// The shapes of their results follow from those of their inputs, whatever the integers among those hold.
constexpr std::string_view kShapedByShapes =
    "Concat Gather GatherElements GatherND ScatterElements ScatterND Transpose MatMul Shape Size";
/// The shapes of their results depend on reals or on masks.
constexpr std::string_view kShapedByData = "Compress NonMaxSuppression NonZero OneHot Range Unique";

}  // namespace

bool has_settled_shape(Term x) { return x.type().has_rank() && std::ranges::count(x.type().dims(), Dim()) == 0; }

bool Steadiness::keeps_value(Term x) {
  if (!x || x.value()->owner != &loop_.body || x.value()->constant) return true;
  if (const auto found = values_.find(x.value()); found != values_.end()) return found->second;
  const ir::Node* node = x.value()->producer;
  const auto is_kept = [&](Term input) { return is_measure(*node) ? keeps_shape(input) : keeps_value(input); };
  const bool result = node && ops::is_pure(*node) && std::ranges::all_of(node->inputs, is_kept);
  return values_[x.value()] = result;
}

bool Steadiness::keeps_shape(Term x) {
  if (!x || x.value()->owner != &loop_.body || x.value()->constant) return true;
  if (const auto found = shapes_.find(x.value()); found != shapes_.end()) return found->second;
  const auto is_steady = [&] {
    if (!x.type().is_tensor()) return false;
    if (has_settled_shape(x)) return true;
    const ir::Node* node = x.value()->producer;
    if (!node) return std::ranges::count(workspace().scan_bodies, &loop_.body) > 0;
    if (!node->regions.empty() || (!node->domain.empty() && node->domain != ir::stopped_domain)) return false;
    const bool is_by_shapes = is_pointwise(*node) || ops::lists(kShapedByShapes, node->op);
    return std::ranges::all_of(node->inputs, [&](Term input) {
      const bool is_data = input && is_real(input.dtype()) && !ops::lists(kShapedByData, node->op) &&
                           !(node->is("Resize") && input != Term(node->inputs[0]));
      return is_by_shapes || is_data ? keeps_shape(input) : keeps_value(input);
    });
  };
  const bool result = is_steady();
  return shapes_[x.value()] = result;
}

}  // namespace clew::transforms
