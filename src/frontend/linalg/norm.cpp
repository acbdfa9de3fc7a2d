// Norms of vectors and matrices.
#include <cmath>

#include "clew/linalg.h"
#include "frontend/numpy/expression.h"

namespace clew::detail::linear {
namespace {

using frontend::Expression;
using X = const Expression&;

// The reduced axes stay in all of these.

Expression total(X x, const np::Axes& axes) { return x.reduced("ReduceSum", axes, true); }

/// Of magnitudes. ONNX Runtime's maximum may skip a NaN, but its sum does not.
Expression extreme(bool is_largest, X x, const np::Axes& axes) {
  const Expression found = x.reduced(is_largest ? "ReduceMax" : "ReduceMin", axes, true), sum = total(x, axes);
  return select(sum("IsNaN") | (found < 0), sum, found);
}

Expression euclidean(X x, const np::Axes& axes) {
  const Expression scale = safe_scale(x("Abs").reduced("ReduceMax", axes, true)), scaled = x * scale;
  return root_of_squares(total(scaled * scaled, axes)) / scale;
}

Expression of_vectors(X x, double order, const np::Axes& axis) {
  if (order == 2) return euclidean(x, axis);
  if (order == 0) return total(x.cast(DType::boolean).cast(x.dtype()), axis);
  const Expression magnitudes = x("Abs");
  if (order == 1) return total(magnitudes, axis);
  Expression peak = extreme(order > 0, magnitudes, axis);
  if (std::isinf(order)) return peak;
  // The largest term becomes 1. A peak of 0, infinity or NaN is the result already.
  const Expression is_plain = (peak > 0) & (peak < HUGE_VAL), scale = select(is_plain, peak, 1);
  const Expression terms = select(is_plain, magnitudes / scale, 1)("Pow", {x.like(order)});
  return select(is_plain, scale * total(terms, axis)("Pow", {x.like(1 / order)}), peak);
}

Expression of_matrices(X x, double order, int64_t rows, int64_t columns) {
  if (std::abs(order) != 1 && !std::isinf(order))
    x.fail("norm: the order of a matrix norm is 1, -1, inf or -inf, or none for Frobenius's, but not {}", order);
  if (std::isinf(order)) std::swap(rows, columns);
  return extreme(order > 0, total(x("Abs"), rows), columns);
}

}  // namespace

Value norm(const numpy::Given& given, const linalg::NormOptions& options) {
  const Expression x = Expression(given).widened();
  const std::vector<int64_t> axes = x.axes(options.axis);
  if (options.ord && axes.size() != 1 && axes.size() != 2)
    x.fail("norm: an order needs one axis or two, but there are {} of {}", axes.size(), x.type().str());
  const Expression kept = !options.ord       ? euclidean(x, axes)
                          : axes.size() == 1 ? of_vectors(x, *options.ord, axes[0])
                                             : of_matrices(x, *options.ord, axes[0], axes[1]);
  return (options.keepdims ? kept : kept.squeezed(axes)).cast(given.dtype);
}

}  // namespace clew::detail::linear
