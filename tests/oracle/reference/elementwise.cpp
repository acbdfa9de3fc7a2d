// Operators that work element by element. IEEE 754 leaves the basic ones no freedom, so exact operands stay exact.
#include "oracle/reference/operators.h"

namespace clew::oracle {
namespace {

template <Range (*formula)(Range)>
Tensor unary(const Call& c) {
  return map(c[0], [](Range x) { return rounded(formula(x)); });
}

template <Range (*formula)(Range, Range)>
Tensor binary(const Call& c) {
  return zip(c[0], c[1], [](Range a, Range b) { return rounded(formula(a, b)); });
}

/// A product fuses into an addition only if it has no other reader and the other term is no product.
template <Range (*formula)(Range, Range)>
Tensor addition(const Call& c) {
  const bool both_are_products = c[0].is_product && c[1].is_product;
  const auto term = [&](size_t i, Range x) { return both_are_products || c[i].is_shared ? rounded(x) : x; };
  return zip(c[0], c[1], [&](Range a, Range b) { return rounded(formula(term(0, a), term(1, b))); });
}

Tensor multiply(const Tensor& left, const Tensor& right) {
  Tensor product = zip(left, right, [](Range a, Range b) { return perhaps_rounded(a * b); });
  // A product of constants is a constant.
  product.is_product = !left.is_constant || !right.is_constant;
  return product;
}

Tensor power(const Call& c) {
  require(c[1].integers() == Ints{2}, "only squares are defined");
  Tensor product = map(c[0], [](Range x) { return perhaps_rounded(square(x)); });
  product.is_product = !c[0].is_constant;
  return product;
}

Range relu(Range x) { return max(x, {}); }
Range sigmoid(Range x) { return within(exactly(1) / within(exactly(1) + exp(-x), 1), 1); }
Range greater(Range a, Range b) { return less(b, a); }

Tensor clip(const Call& c) {
  return map(c[0], [&](Range x) { return min(max(x, c[1].elements[0]), c[2].elements[0]); });
}

Tensor where(const Call& c) {
  const Ints shape = broadcast(c[0].shape, broadcast(c[1].shape, c[2].shape));
  const Tensor then = expand(c[1], shape), otherwise = expand(c[2], shape);
  Tensor result = expand(c[0], shape);
  for (int64_t i = 0; i < result.size(); ++i) {
    const Range holds = result.elements[i], a = then.elements[i], b = otherwise.elements[i];
    result.elements[i] = !holds.is_exact() ? either(a, b) : holds.contains(1) ? a : b;
  }
  return result;
}

Tensor cast(const Call& c) {
  const auto type = static_cast<DType>(c.integer("to"));
  const double count = std::ldexp(1.0, bits_of(type)), least = is_signed(type) ? -count / 2 : 0;
  const auto whole = [&](double x) { return std::clamp(std::trunc(x), least, least + count - 1); };
  return map(c[0], [&](Range given) {
    // A narrow real that is still held as float may be widened from either.
    const Range x = perhaps_rounded(given, c[0].type);
    if (is_real(type)) return rounded(x, type);
    const Range numbers{whole(x.low), whole(x.high)};
    return x.may_be_nan ? either(numbers, {}) : numbers;
  });
}

}  // namespace

Operators elementwise_operators() {
  return {
      {"Add", {addition<(operator+)>, Operator::terms}},
      {"Sub", {addition<(operator-)>, Operator::terms}},
      {"Mul", {[](const Call& c) { return multiply(c[0], c[1]); }}},
      {"Pow", {power}},
      {"Div", {binary<(operator/)>}},
      {"Max", {binary<max>}},
      {"Min", {binary<min>}},
      {"Less", {binary<less>}},
      {"Greater", {binary<greater>}},
      {"Equal", {binary<equal>}},
      {"Neg", {[](const Call& c) { return map(c[0], std::negate()); }, Operator::view}},
      {"Abs", {unary<abs>}},
      {"Relu", {unary<relu>}},
      {"Sqrt", {unary<sqrt>}},
      {"Exp", {unary<exp>}},
      {"Log", {unary<log>}},
      {"Tanh", {unary<tanh>}},
      {"Erf", {unary<erf>}},
      {"Sigmoid", {unary<sigmoid>}},
      {"Clip", {clip}},
      {"Where", {where, Operator::view}},
      {"Cast", {cast}},
  };
}

}  // namespace clew::oracle
