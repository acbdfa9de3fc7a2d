// Operators that work element by element.
#include <cmath>
#include <numeric>

#include "native/kernel/narrow.h"
#include "native/kernel/reduction.h"
#include "native/lower/activations.h"
#include "native/lower/operators.h"
#include "native/lower/procedure.h"
#include "native/lower/tensors.h"
#include "types/fail.h"

namespace clew::native {
namespace {

using Lower = std::function<Results(const Call&)>;

Lower unary(const std::function<Expr(Expr, const Call&)>& formula) {
  return [=](const Call& c) { return c.b.map(c[0].shape(), [&](Indices at) { return formula(c[0](at), c); }); };
}
Lower unary(const std::function<Expr(Expr)>& formula) {
  return unary([=](Expr x, const Call& /*c*/) { return formula(x); });
}
Lower unary(Op op) {
  return unary([=](Expr x) { return apply(op, x); });
}
Lower from_libm(const char* name) {
  return unary([=](Expr x) { return cast(x->type, call(name, is_real(x->type) ? x : cast(DType::float64, x))); });
}

/// Folds from the left, but so many terms that a sum would drift are folded in halves.
Expr fold_terms(Indices x, const std::function<Expr(Expr, Expr)>& formula) {
  if (std::ssize(x) <= kMaxAdditions) return std::accumulate(x.begin() + 1, x.end(), x[0], formula);
  return formula(fold_terms(x.first(x.size() / 2), formula), fold_terms(x.subspan(x.size() / 2), formula));
}

Lazy chain(const Call& c, const std::function<Expr(Expr, Expr)>& formula) {
  for (size_t i = 1; i < c.inputs.size(); ++i) {
    if (c[i].type() != c[0].type()) {
      fail("the inputs must have one element type, but are {} and {}", name_of(c[0].type()), name_of(c[i].type()));
    }
  }
  return zip(c.b, c.inputs, [&](Indices x) { return fold_terms(x, formula); });
}
Lower binary(const std::function<Expr(Expr, Expr)>& formula) {
  return [=](const Call& c) { return chain(c, formula); };
}
Lower binary(Op op) {
  return binary([=](Expr x, Expr y) { return apply(op, x, y); });
}

/// A factor of 1 is only dropped later, so that the result still counts as a product when additions are fused.
Expr product(Expr x, Expr y) {
  const Expr plain = apply(Op::mul, x, y);
  const bool is_hidden = is_real(plain->type) && plain->op == Op::read;
  return is_hidden ? ExprPool::intern({.op = Op::mul, .type = plain->type, .args = {x, y}}) : plain;
}

void require_nonzero_divisor(const Call& c) {
  const Lazy divisor = c[1];
  if (is_real(divisor.type())) return;
  const Lazy has_zero = fold_axes(c.b, Op::max, divisor.shape(), std::vector(divisor.rank(), true), DType::boolean,
                                  [&](Indices at) { return equal(divisor(at), 0); });
  c.b.require(~c.b.only_element(has_zero, "a flag") | equal(c[0].size(), 0), "integer division by zero");
}

Results divide(const Call& c) {
  require_nonzero_divisor(c);
  return chain(c, std::divides());
}

Results modulo(const Call& c) {
  require_nonzero_divisor(c);
  return chain(c, [&](Expr x, Expr y) {
    const Expr rest = is_real(x->type) ? call("fmod", x, y) : apply(Op::rem, x, y);
    if (c.flag("fmod")) return rest;
    return select(~equal(rest, 0) & ~equal(rest < 0, y < 0), apply(Op::add, rest, y), rest);
  });
}

Expr power_by_squaring(Expr x, int64_t exponent) {
  if (exponent < 2) return exponent == 0 ? like(x, 1) : x;
  const Expr half = power_by_squaring(apply(Op::mul, x, x), exponent / 2);
  return exponent % 2 == 0 ? half : apply(Op::mul, half, x);
}

/// Exact, unlike a power of doubles. A negative exponent leaves the whole part: 0, unless the base is 1 or -1.
Expr integer_power(Expr base, Expr exponent) {
  Expr result = like(base, 1), square = base;
  for (int bit = 0; bit < bits_of(exponent->type); ++bit) {
    result = select(equal((exponent >> bit) & 1, 0), result, apply(Op::mul, result, square));
    square = apply(Op::mul, square, square);
  }
  return select((exponent < 0) & ~equal(abs(base), 1), like(base, 0), result);
}

Results power(const Call& c) {
  constexpr int64_t kMostSquared = 4;
  const DType type = c[0].type();
  const auto in_general = [&] {
    return zip(c.b, c.inputs, [&](Indices x) {
      if (!is_real(type) && !is_real(x[1]->type)) return integer_power(x[0], x[1]);
      const DType wide = type == DType::float32 && x[1]->type == type ? type : DType::float64;
      return cast(type, call("pow", cast(wide, x[0]), cast(wide, x[1])));
    });
  };
  if (!c[1].size().is(1)) return in_general();
  // An exponent passed to a single operator is nearly always a small whole number.
  const Expr exponent = c.b.bind(cast(DType::float64, c[1](Exprs(c[1].rank(), 0))));
  const auto by_squaring = [&] {
    return zip(c.b, c.inputs, [&](Indices x) {
      Expr y = power_by_squaring(x[0], 0);
      for (int64_t n = 1; n <= kMostSquared; ++n) y = select(equal(exponent, n), power_by_squaring(x[0], n), y);
      return y;
    });
  };
  Expr is_small = boolean(false);
  for (int64_t n = 0; n <= kMostSquared; ++n) is_small = is_small | equal(exponent, n);
  return either(c.b, is_small, by_squaring, in_general);
}

Results clip(const Call& c) {
  const Expr low = c.has(1) ? c.b.only_element(c[1], "min") : Expr();
  const Expr high = c.has(2) ? c.b.only_element(c[2], "max") : Expr();
  return c.b.map(c[0].shape(), [&](Indices at) {
    const Expr raised = low ? max(c[0](at), low) : c[0](at);
    return high ? min(raised, high) : raised;
  });
}

Results shift(const Call& c) {
  const Op op = c.text("direction") == "LEFT" ? Op::shift_left : Op::shift_right;
  return chain(c, [&](Expr x, Expr count) {
    const int bits = bits_of(x->type);
    return select(count < bits, apply(op, x, count & (bits - 1)), like(x, 0));
  });
}

Lower biased_gelu(bool is_by_tanh) {
  return [=](const Call& c) {
    const Lazy bias = c.has(1) ? broadcast_to(c.b, c[1], c[0].shape()) : Lazy();
    return c.b.map(c[0].shape(), [&](Indices at) { return gelu(bias ? c[0](at) + bias(at) : c[0](at), is_by_tanh); });
  };
}

Results reinterpret(const Call& c) {
  const auto type = static_cast<DType>(c.integer("to")), from = declared(c[0].type());
  if (!is_native(type)) return Refusal{fmt::format("there is no native {} type", name_of(type))};
  if (bits_of(type) != bits_of(from)) fail("{} and {} differ in width", name_of(from), name_of(type));
  // A bool is a byte of 0 or 1.
  const auto byte_for_bool = [](DType t) { return t == DType::boolean ? DType::uint8 : unpacked(t); };
  return each(c.b, c[0],
              [&](Expr x) { return cast(type, bit_cast(byte_for_bool(type), cast(byte_for_bool(x->type), x))); });
}

Expr is_infinite(Expr x, const Call& c) {
  return (equal(x, like(x, HUGE_VAL)) & boolean(c.flag("detect_positive"))) |
         (equal(x, like(x, -HUGE_VAL)) & boolean(c.flag("detect_negative")));
}

}  // namespace

Operators elementwise_operators() {
  return {
      {"Add", binary(Op::add)},
      {"Sub", binary(Op::sub)},
      {"Mul", binary(product)},
      {"Div", divide},
      {"Mod", modulo},
      {"Pow", power},
      {"Sum", binary(Op::add)},
      {"Min", binary(Op::min)},
      {"Max", binary(Op::max)},
      {"Mean",
       [](const Call& c) {
         const Lazy sum = chain(c, std::plus());
         return c.b.map(sum.shape(), [&](Indices at) { return sum(at) / c.inputs.size(); });
       }},
      {"Neg", unary(Op::neg)},
      {"Abs", unary(Op::abs)},
      {"Sqrt", unary(Op::sqrt)},
      {"Floor", unary(Op::floor)},
      {"Ceil", unary(Op::ceil)},
      {"Round", unary(Op::round)},
      {"Reciprocal", unary([](Expr x) { return like(x, 1) / x; })},
      {"Sign", unary([](Expr x) { return select(x > 0, like(x, 1), select(x < 0, constant(x->type, -1), x)); })},
      {"Clip", clip},

      {"Equal", binary(Op::equal)},
      {"Less", binary(Op::less)},
      {"LessOrEqual", binary(Op::less_equal)},
      {"Greater", binary([](Expr x, Expr y) { return x > y; })},
      {"GreaterOrEqual", binary([](Expr x, Expr y) { return x >= y; })},
      {"IsNaN", unary(is_nan)},
      {"IsInf", unary(is_infinite)},
      {"Not", unary(Op::bit_not)},
      {"And", binary(Op::bit_and)},
      {"Or", binary(Op::bit_or)},
      {"Xor", binary(Op::bit_xor)},
      {"BitwiseNot", unary(Op::bit_not)},
      {"BitwiseAnd", binary(Op::bit_and)},
      {"BitwiseOr", binary(Op::bit_or)},
      {"BitwiseXor", binary(Op::bit_xor)},
      {"BitShift", shift},
      {"Where", [](const Call& c) { return zip(c.b, c.inputs, [](Indices x) { return select(x[0], x[1], x[2]); }); },
       Operator::moved},
      {"BitCast", reinterpret, Operator::as_they_are},

      {"Exp", from_libm("exp")},
      {"Log", from_libm("log")},
      {"Erf", from_libm("erf")},
      {"Sin", from_libm("sin")},
      {"Cos", from_libm("cos")},
      {"Tan", from_libm("tan")},
      {"Asin", from_libm("asin")},
      {"Acos", from_libm("acos")},
      {"Atan", from_libm("atan")},
      {"Sinh", from_libm("sinh")},
      {"Cosh", from_libm("cosh")},
      {"Tanh", from_libm("tanh")},
      {"Asinh", from_libm("asinh")},
      {"Acosh", from_libm("acosh")},
      {"Atanh", from_libm("atanh")},

      {"Relu", unary([](Expr x) { return max(x, 0); })},
      {"LeakyRelu", unary([](Expr x, const Call& c) { return leaky_relu(x, c.real("alpha")); })},
      {"PRelu", binary([](Expr x, Expr slope) { return select(x < 0, apply(Op::mul, x, slope), x); })},
      {"Shrink", unary([](Expr given, const Call& c) {
         const Expr x = is_real(given->type) ? given : wide(given);
         const Expr limit = like(x, c.real("lambd")), bias = like(x, c.real("bias"));
         return cast(given->type, select(x < -limit, x + bias, select(x > limit, x - bias, like(x, 0))));
       })},
      {"Sigmoid", unary(sigmoid)},
      {"HardSigmoid", unary([](Expr x, const Call& c) { return hard_sigmoid(x, c.real("alpha"), c.real("beta")); })},
      {"HardSwish", unary([](Expr x) { return x * hard_sigmoid(x, 1.0 / 6, 0.5); })},
      {"Softplus", unary(softplus)},
      {"Mish", unary([](Expr x) { return x * call("tanh", softplus(x)); })},
      {"Elu", unary([](Expr x, const Call& c) { return elu(x, c.real("alpha")); })},
      {"Celu", unary([](Expr x, const Call& c) { return elu(x, c.real("alpha"), c.real("alpha")); })},
      {"Gelu", unary([](Expr x, const Call& c) { return gelu(x, c.choice("approximate", {"none", "tanh"}) == 1); })},
      {"com.microsoft.Gelu", biased_gelu(false)},
      {"com.microsoft.BiasGelu", biased_gelu(false)},
      {"com.microsoft.FastGelu", biased_gelu(true)},
      {"com.microsoft.QuickGelu", unary([](Expr x, const Call& c) { return swish(x, c.real("alpha")); })},
  };
}

}  // namespace clew::native
