// NumPy's diagonals, triangles and products.
#include <algorithm>

#include "clew/ops/special.h"
#include "frontend/numpy/expression.h"

namespace clew::detail::numpy {

using frontend::Expression;
using frontend::Expressions;
using frontend::list_of;

Value diag(const Given& given, int64_t k) {
  const Expression x = given;
  if (x.rank() == 2) return diagonal(given, k, 0, 1);
  if (x.rank() != 1) x.fail("diag takes a vector or a matrix, but this is {}", x.type().str());
  const Expression size = x.length(0) + std::abs(k), is_on = identity(DType::boolean, size, size, k);
  // Each element stands in its own column.
  const Expression row = x.padded(0, std::max<int64_t>(k, 0), std::max<int64_t>(-k, 0));
  return x.dtype() == DType::boolean ? is_on & row : select(is_on, row, 0);
}

Value diagonal(const Given& given, int64_t offset, int64_t first, int64_t second) {
  const Expression x(moveaxis(given, {first, second}, {-2, -1}), given.term.where);
  const Expression rows = x.length(-2), columns = x.length(-1), stride = columns + 1;
  const int64_t down = std::max<int64_t>(-offset, 0), across = std::max<int64_t>(offset, 0);
  const Expression start = down * columns + across, count = larger(smaller(rows - down, columns - across), 0);
  Expressions lengths = x.lengths();
  lengths.pop_back();
  lengths.back() = rows * columns;
  const Expression line =
      x.reshaped(lengths)("Slice", {list_of({start}, x.where), list_of({start + count * stride}, x.where),
                                    frontend::integers({-1}), list_of({stride}, x.where)});
  std::vector<Dim> dims = x.dims();
  dims.pop_back();
  dims.back() = count.number().value_or(-1);
  return line.known_as(dims);
}

Value triangle(const Given& given, int64_t k, bool is_upper) {
  const Expression x = given;
  const bool is_row = frontend::known_rank(x) == 1 && x.rank() == 1;
  return (is_row ? x.broadcast({x.length(0), x.length(0)}) : x).triangle(is_upper, k);
}

Value matmul(const Given& a, const Given& b) { return frontend::product(a, b); }

Value dot(const Given& left, const Given& right) {
  Expression a = left;
  const Expression b = right;
  if (a.rank() == 0 || b.rank() == 0) return a * b;
  if (a.rank() == 1 || b.rank() <= 2) return product(a, b);
  // Each row of `a` meets each matrix of `b`.
  for (int64_t i = 1; i < b.rank(); ++i) a = a.unsqueezed({-2});
  return product(a, b).squeezed({-2});
}

Value outer(const Given& a, const Given& b) {
  return Expression(a).flattened().unsqueezed({1}) * Expression(b).flattened();
}

Value cross(const Given& left, const Given& right, int64_t axis) {
  const auto components = [axis](const Given& given) {
    const Expression x = given;
    if (x.length(axis).number().value_or(3) != 3)
      x.fail("cross takes vectors of 3, but axis {} of {} is not", axis, x.type().str());
    const Value ones = frontend::integers({1, 1, 1});
    Expressions parts;
    for (const Value& part : detail::split(x, &ones, x.axis(axis), 3, x.where))
      parts.push_back(Expression(part, x.where).squeezed({axis}));
    return parts;
  };
  const Expressions a = components(left), b = components(right);
  const auto component = [&](int i, int j) { return (a[i] * b[j] - a[j] * b[i]).unsqueezed({axis}); };
  return frontend::joined({component(1, 2), component(2, 0), component(0, 1)}, axis);
}

Value einsum(const Subscripts& subscripts, const std::vector<Given>& operands) {
  std::vector<Value> inputs;
  inputs.reserve(operands.size());
  for (const Given& operand : operands) inputs.push_back(Expression(operand));
  return frontend::Shorthand{subscripts.where}("Einsum", inputs, {{"equation", std::string(subscripts.text)}});
}

}  // namespace clew::detail::numpy
