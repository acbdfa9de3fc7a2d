// What ONNX Runtime's quantizers write. Most are a standard operator between DequantizeLinear and QuantizeLinear.
#include <algorithm>

#include "native/lower/fused.h"
#include "native/lower/image_layouts.h"
#include "native/lower/quantized.h"
#include "native/lower/reductions.h"
#include "native/lower/tensors.h"
#include "types/fail.h"

namespace clew::native {
namespace {

using enum DType;

/// The one scale and zero point of a tensor.
struct Grid {
  Expr scale, zero;

  /// From two inputs, of which the second is optional.
  Grid(const Call& c, size_t first)
      : scale(c.b.only_element(c[first], "a scale")),
        zero(c.has(first + 1) ? cast(int32, c.b.only_element(c[first + 1], "a zero point")) : constant(int32, 0)) {}
  bool operator==(const Grid&) const = default;
};

/// The values of an input that is followed by its scale and zero point.
Lazy values_of(const Call& c, size_t input) {
  const Grid grid(c, input + 1);
  return each(c.b, c[input], [&](Expr code) { return cast(float32, cast(int32, code) - grid.zero) * grid.scale; });
}

Lazy codes_of(const Call& c, Lazy x, size_t scale, DType type) {
  const Grid grid(c, scale);
  return each(c.b, x, [&](Expr value) { return to_integer(type, value / grid.scale, grid.zero); });
}

/// For the operators whose inputs are one tensor's three, and then the scale and zero point of the result.
Lowering on_values(const std::function<Lazy(const Call&, Lazy)>& operation) {
  return [=](const Call& c) {
    return with_channels_second(c.b, values_of(c, 0), c.flag("channels_last"),
                                [&](Lazy x) { return codes_of(c, operation(c, x), 3, c[0].type()); });
  };
}

Lowering on_values(std::string_view standard) {
  return on_values([=](const Call& c, Lazy x) { return c.as(standard, {x}); });
}

Lazy softmax_of_any_opset(const Call& c, Lazy x) {
  if (c.integer("opset") >= 13) return softmax(c.b, x, c.axis(x.rank()));
  const size_t axis = resolve_axis(c.node.get<int64_t>("axis", 1), x.rank());
  return reshape(c.b, softmax(c.b, as_matrix(c.b, x, axis), 1), x.shape());
}

/// Two multiply-adds, which round as ONNX Runtime's do.
Results add(const Call& c) {
  const Grid a(c, 1), b(c, 4), y(c, 6);
  const Expr left = c.b.bind(a.scale / y.scale), right = c.b.bind(b.scale / y.scale);
  const Expr offset = c.b.bind(cast(float32, y.zero) - fma(left, cast(float32, a.zero), right * cast(float32, b.zero)));
  return zip(c.b, {c[0], c[3]}, [&](Indices x) {
    return to_integer(c[0].type(), fma(cast(float32, x[0]), left, fma(cast(float32, x[1]), right, offset)), 0);
  });
}

Results multiply(const Call& c) { return codes_of(c, c.as("Mul", {values_of(c, 0), values_of(c, 3)}), 6, c[0].type()); }

/// The codes of an input on the grid of a result.
Lazy requantized(const Call& c, size_t input, size_t scale) {
  const DType type = c[scale + 1].type();
  if (c[input].type() == type && Grid(c, input + 1) == Grid(c, scale)) return c[input];
  return codes_of(c, values_of(c, input), scale, type);
}

Results join(const Call& c) {
  if (c.inputs.size() % 3 != 2) fail("each tensor must be followed by its scale and zero point");
  Lazies parts;
  for (size_t i = 2; i < c.inputs.size(); i += 3) {
    if (!is_integer(c[i].type()) || c[i + 1].type() != float32 || c[i + 2].type() != c[i].type())
      fail("input {} must be integers, followed by their scale and zero point", i);
    parts.push_back(requantized(c, i, 0));
  }
  return concatenate(c.b, parts, c.axis(parts[0].rank()));
}

/// The sum is of integers, and so exact.
Lazy mean_of_codes(const Call& c, Lazy x, const std::vector<bool>& axes) {
  Expr count = 1;
  for (size_t i = 0; i < x.rank(); ++i) count = axes[i] ? count * x.dim(i) : count;
  const DType type =
      c.b.assume(count <= std::numeric_limits<int32_t>::max() / 255, "a sum of bytes fits 32 bits") ? int32 : int64;
  const Grid from(c, 1), to(c, 3);
  const Expr factor = c.b.bind(from.scale / (to.scale * cast(float32, count)));
  const Lazy sums = fold_axes(c.b, Op::add, x.shape(), axes, type,
                              [&](Indices at) { return cast(type, cast(int32, x(at)) - from.zero); });
  return each(c.b, sums, [&](Expr sum) { return to_integer(x.type(), cast(float32, sum) * factor, to.zero); });
}

Results global_average_pool(const Call& c) {
  return with_channels_second(c.b, c[0], c.flag("channels_last"), [&](Lazy x) {
    std::vector<bool> axes(x.rank());
    for (size_t i = 2; i < x.rank(); ++i) axes[i] = true;
    return mean_of_codes(c, x, axes);
  });
}

Results reduce_mean(const Call& c) {
  const std::vector<int64_t> listed = c.integers("axes");
  const std::vector<bool> axes = listed.empty() ? std::vector(c[0].rank(), true) : mark_axes(listed, c[0].rank());
  const Lazy means = mean_of_codes(c, c[0], axes);
  Exprs shape;
  for (size_t i = 0; i < means.rank(); ++i) {
    if (c.flag("keepdims") || !axes[i]) shape.push_back(means.dim(i));
  }
  return reshape(c.b, means, shape);
}

Lazy scaled(Builder& b, Lazy sums, Lazy scales) {
  scales = broadcast_to(b, scales, sums.shape());
  return b.map(sums.shape(), [&](Indices at) { return cast(float32, sums(at)) * scales(at); });
}

Results integer_product_to_real(const Call& c) {
  const Lazy scales =
      zip(c.b, {c[2], c[3]}, [](Indices both) { return cast(float32, both[0]) * cast(float32, both[1]); });
  const Lazy product = scaled(c.b, c.as("MatMulInteger", {c[0], c[1], c.optional(4), c.optional(5)}), scales);
  return convert(c.b, plus(c.b, product, c.has(6) ? convert(c.b, c[6], float32) : Lazy()), c[2].type());
}

Results dynamic_product(const Call& c) {
  const Lazies a = quantize_dynamically(c.b, c[0]);
  return c.as("com.microsoft.MatMulIntegerToFloat", {a[0], c[1], a[1], c[2], a[2], c.optional(3), c.optional(4)});
}

Results gemm(const Call& c) {
  if (c.has(7) != c.has(8) || (c.has(8) && !is_integer(c[8].type())))
    fail("y_scale goes with a y_zero_point of 8 bits");
  const auto factor = [&](size_t i, std::string_view flag) {
    const Lazy x = c.shaped(i, "a factor", Exprs(2));
    return c.flag(flag) ? transpose(c.b, x, std::array<int64_t, 2>{1, 0}) : x;
  };
  const Lazy sums =
      plus(c.b, c.as("MatMulInteger", {factor(0, "transA"), factor(3, "transB"), c[2], c[5]}), c.optional(6));
  const Expr left = real_constant(float32, c.real("alpha")) * Grid(c, 1).scale;
  if (!c.has(7)) return scaled(c.b, sums, each(c.b, c[4], [&](Expr right) { return left * right; }));
  const Grid y(c, 7);
  return each(c.b, scaled(c.b, sums, each(c.b, c[4], [&](Expr right) { return left * right / y.scale; })),
              [&](Expr x) { return to_integer(c[8].type(), x, y.zero); });
}

}  // namespace

Operators quantized_layer_operators() {
  return {
      {"com.microsoft.QLinearAdd", add},
      {"com.microsoft.QLinearMul", multiply},
      {"com.microsoft.QLinearSigmoid", on_values("Sigmoid")},
      {"com.microsoft.QLinearLeakyRelu", on_values("LeakyRelu")},
      {"com.microsoft.QLinearSoftmax", on_values(softmax_of_any_opset)},
      {"com.microsoft.QLinearAveragePool", on_values("AveragePool")},
      {"com.microsoft.QLinearGlobalAveragePool", global_average_pool},
      {"com.microsoft.QLinearReduceMean", reduce_mean},
      {"com.microsoft.QLinearConcat", join},
      {"com.microsoft.QLinearWhere",
       [](const Call& c) { return c.as("Where", {c[0], requantized(c, 1, 7), requantized(c, 4, 7)}); }},
      {"com.microsoft.QGemm", gemm},
      {"com.microsoft.MatMulIntegerToFloat", integer_product_to_real, Operator::as_they_are},
      {"com.microsoft.DynamicQuantizeMatMul", dynamic_product},
  };
}

}  // namespace clew::native
