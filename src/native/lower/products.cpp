// Matrix products. They are plain sums of products here: the scheduler finds the register tiles.
#include "native/lower/products.h"

#include "native/lower/codes.h"
#include "native/lower/operators.h"
#include "native/lower/tensors.h"
#include "types/fail.h"

namespace clew::native {
namespace {

/// Empty unless both are quantized, with scales that can be taken out of each sum.
Lazy product_of_codes(Builder& b, Lazy left, Lazy right) {
  if (left.rank() < 2 || right.rank() < 2) return {};
  const auto y = as_dequantized(b, right), x = y ? as_dequantized(b, left) : std::nullopt;
  if (!x || x->varies_along(left.rank() - 1) || y->varies_along(right.rank() - 2) ||
      !sum_fits(b, right.dim(right.rank() - 2)))
    return {};
  const Lazy sums = matmul(b, x->centred(b), y->centred(b));
  const Lazy scales = zip(b, {x->scale, y->scale}, [](Indices both) { return both[0] * both[1]; });
  return zip(b, {sums, scales}, [](Indices both) { return cast(DType::float32, both[0]) * both[1]; });
}

}  // namespace

Lazy matmul(Builder& b, Lazy left, Lazy right) {
  if (const Lazy product = product_of_codes(b, left, right)) return product;
  const std::string message =
      "cannot multiply the shapes " + shape_slots(left.rank()) + " and " + shape_slots(right.rank());
  const Exprs details = concat(left.shape(), right.shape());
  b.require(boolean(left.rank() > 0 && right.rank() > 0), message, details);
  // A vector has no axis of rows, or of columns, and neither has the result.
  const Indices left_shape = left.shape(), right_shape = right.shape();
  const size_t rows = left.rank() > 1 ? 1 : 0, columns = right.rank() > 1 ? 1 : 0;
  const Indices left_matrix = left_shape.last(rows + 1), right_matrix = right_shape.last(columns + 1);
  b.require(equal(left_matrix.back(), right_matrix.front()), message, details);
  const Expr depth = right_matrix.front().integer() ? right_matrix.front() : left_matrix.back();

  const Exprs batch = broadcast_shapes(
      b, std::array{Exprs(left_shape.begin(), left_matrix.begin()), Exprs(right_shape.begin(), right_matrix.begin())});
  const Lazy x = broadcast_to(b, left, concat(batch, left_matrix)),
             y = broadcast_to(b, right, concat(batch, right_matrix));
  return b.map(concat(batch, left_matrix.first(rows), right_matrix.last(columns)), [&](Indices at) {
    return fold(Op::add, x.type(), {depth}, [&](Indices k) {
      return apply(Op::mul, x(concat(at.first(batch.size() + rows), k)),
                   y(concat(at.first(batch.size()), k, at.last(columns))));
    });
  });
}

namespace {

Results gemm(const Call& c) {
  if (c[0].rank() != 2 || c[1].rank() != 2) {
    fail("both factors must have rank 2, but have ranks {} and {}", c[0].rank(), c[1].rank());
  }
  const auto factor = [&](size_t i, std::string_view flag) {
    return c.flag(flag) ? transpose(c.b, c[i], std::array<int64_t, 2>{1, 0}) : c[i];
  };
  const Lazy product = matmul(c.b, factor(0, "transA"), factor(1, "transB"));
  const Lazy bias = c.has(2) && c.real("beta") != 0 ? broadcast_to(c.b, c[2], product.shape()) : Lazy();
  const auto scaled = [&](Expr x, std::string_view name) {
    const float scale = c.real(name);
    if (is_real(x->type) || scale == 1) return apply(Op::mul, x, like(x, scale));
    return cast(x->type, cast(DType::float64, x) * real_constant(DType::float64, scale));
  };
  return c.b.map(product.shape(), [&](Indices at) {
    return bias ? apply(Op::add, scaled(product(at), "alpha"), scaled(bias(at), "beta")) : scaled(product(at), "alpha");
  });
}

}  // namespace

Operators product_operators() {
  return {{"MatMul", [](const Call& c) { return matmul(c.b, c[0], c[1]); }}, {"Gemm", gemm}};
}

}  // namespace clew::native
