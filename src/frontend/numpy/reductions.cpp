// NumPy's reductions, and what else runs along an axis.
#include <algorithm>

#include "frontend/numpy/expression.h"

namespace clew::detail::numpy {
namespace {

using frontend::Expression;
using X = const Expression&;

/// ONNX Runtime reduces neither bools nor unsigned integers. A sum of the latter wraps to the same bits.
Expression summable(X x) { return x.dtype() == DType::uint64 ? x.cast(DType::int64) : x.widened(); }
Expression comparable(X x) { return x.dtype() == DType::boolean ? x.cast(DType::int32) : x.widened(); }

Expression any(X truth, const np::Axes& axes, bool keepdims) {
  return comparable(truth).reduced("ReduceMax", axes, keepdims) > 0;
}

void require_elements(std::string_view function, X x, const np::Axes& axes) {
  if (!x.type().has_rank()) return;
  const std::vector<Dim> dims = x.dims();
  if (std::ranges::any_of(x.axes(axes), [&](int64_t axis) { return dims[axis].size == 0; }))
    x.fail("{}: {} has no elements to choose from", function, x.type().str());
}

/// The number of elements that each result stands for. It reads no fixed size, so one graph serves all.
Expression count_of(X x, const np::Axes& axes) {
  if (!axes.listed) return x("Size").cast(x.dtype());
  Expression count = x.index(1);
  for (const int64_t axis : x.axes(axes)) count = count * Expression(x.dim(axis, x.where), x.where);
  return count.cast(x.dtype());
}

/// ONNX Runtime's ReduceMean gives 0 for no elements, and NumPy NaN.
Expression mean(X x, const np::Axes& axes, bool keepdims) {
  return x.reduced("ReduceSum", axes, keepdims) / count_of(x, axes);
}

}  // namespace

Value reduce(std::string_view function, const Given& given, const np::Axes& axes, bool keepdims) {
  const Expression x = given;
  if (function == "any") return any(x.cast(DType::boolean), axes, keepdims);
  if (function == "all") return any(x.cast(DType::boolean)("Not"), axes, keepdims)("Not");
  if (function == "mean") return mean(x.widened(), axes, keepdims).cast(given.dtype);
  if (function == "sum" || function == "prod")
    return summable(x).reduced(function == "sum" ? "ReduceSum" : "ReduceProd", axes, keepdims).cast(given.dtype);
  require_elements(function, x, axes);
  return comparable(x).reduced(function == "max" ? "ReduceMax" : "ReduceMin", axes, keepdims).cast(given.dtype);
}

Value variance(const Given& given, const np::Axes& axes, np::VarianceOptions options, bool takes_root) {
  const Expression x = Expression(given).widened(), offset = x - mean(x, axes, true);
  const Expression result =
      (offset * offset).reduced("ReduceSum", axes, options.keepdims) / larger(count_of(x, axes) - options.ddof, 0);
  return (takes_root ? root_of_squares(result) : result).cast(given.dtype);
}

Value position_of(std::string_view op, const Given& given, np::Axis axis, bool keepdims) {
  const Expression x = comparable(given), line = axis.given ? x : x.flattened();
  const int64_t along = line.axis(axis.given.value_or(0));
  require_elements(op, line, along);
  const Expression found = line(op, {}, {{"axis", along}, {"keepdims", int64_t{keepdims && axis.given}}});
  return keepdims && !axis.given ? found.unsqueezed(x.axes(none)) : found;
}

Value cumsum(const Given& given, np::Axis axis) {
  const Expression x = summable(given), line = axis.given ? x : x.flattened();
  return line("CumSum", {frontend::integer(line.axis(axis.given.value_or(0)))}).cast(given.dtype);
}

Value diff(const Given& given, int64_t times, int64_t axis) {
  Expression x = given;
  if (times < 0) x.fail("diff: the order cannot be negative, but is {}", times);
  axis = x.axis(axis);
  for (int64_t i = 0; i < times; ++i)
    x = x.sliced(axis, 1)(given.dtype == DType::boolean ? "Xor" : "Sub", {x.sliced(axis, 0, -1)});
  return x;
}

Value sort(const Given& given, np::Axis axis, bool gives_positions) {
  const Expression x = comparable(given), line = axis.given ? x : x.flattened();
  const int64_t along = line.axis(axis.given.value_or(0));
  const Expression count(line.dim(along, x.where), x.where);
  const Value k = frontend::list_of({count}, x.where);
  Value sorted, order;
  apply({.name = "TopK", .required_outputs = 2}, {&line, &k}, {{"axis", along}, {"largest", int64_t{0}}},
        {sorted, order}, x.where);
  const Expression result =
      gives_positions ? Expression(order, x.where) : Expression(sorted, x.where).cast(given.dtype);
  return line.type().has_rank() ? result.known_as(line.dims()) : result;
}

}  // namespace clew::detail::numpy
