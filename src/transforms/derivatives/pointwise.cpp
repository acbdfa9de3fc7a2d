// Derivatives of operators that work element by element. At a kink they follow PyTorch.
#include <numbers>

#include "transforms/derivatives/rules.h"

namespace clew::transforms {
namespace {

using std::numbers::inv_sqrtpi, std::numbers::sqrt2;

/// For an operator with one input: `d` is the term to scale, `x` the input and `y` the result.
template <auto Formula>
Derivative unary() {
  return pointwise([](const Step& s, size_t /*i*/, Term d) -> Term {
    if constexpr (std::is_invocable_v<decltype(Formula), Term, Term, Term>) {
      return Formula(d, s[0], s.result());
    } else {
      return Formula(d, s[0], s.result(), s);
    }
  });
}

Term power(const Step& s, size_t i, Term d) {
  const Term x = s[0], exponent = cast(s[1], x.dtype());
  if (i == 1) return d * s.result() * log(where(equal(x, 0), 1, x));
  const Array& constant = s[1].value()->constant;
  if (!constant || constant.size() != 1)
    return d * (exponent * op("Pow", {x, where(equal(exponent, 0), 1, exponent - 1)}));
  const double p = constant.real_at(0);
  return p == 0 || p == 1 ? d * p : d * (p * (p == 2 ? x : op("Pow", {x, number(x.dtype(), p - 1)})));
}

/// Inputs that tie share it equally.
Term extreme(const Step& s, size_t i, Term d) {
  const Term y = again(s.node, s.inputs())[0];
  Term ties;
  for (const Term x : s.inputs()) ties = ties + cast(equal(x, y), y.dtype());
  return where(equal(s[i], y), d / ties, 0);
}

Term clip(const Step& s, size_t i, Term d) {
  const Term raised = s[1] ? max(s[0], s[1]) : s[0], is_low_enough = s[2] ? raised <= s[2] : Term();
  const Term is_chosen = i == 0   ? (s[1] ? s[0] >= s[1] : Term()) & is_low_enough
                         : i == 1 ? (s[0] < s[1]) & is_low_enough
                                  : raised > s[2];
  return is_chosen ? where(is_chosen, d, 0) : d;
}

Term gelu(Term d, Term x, Term /*y*/, const Step& s) {
  if (s.text("approximate") != "tanh")
    return d * (0.5 * (1 + op("Erf", {x * (1 / sqrt2)})) + x * exp(-0.5 * (x * x)) * (inv_sqrtpi / sqrt2));
  constexpr double kGain = sqrt2 * inv_sqrtpi, kCubic = 0.044715;
  const Term t = tanh(kGain * (x + kCubic * (x * x * x)));
  return d * (0.5 * (1 + t) + x * (1 - t * t) * (kGain / 2 + 1.5 * kGain * kCubic * (x * x)));
}

Term mish(Term d, Term x, Term /*y*/) {
  const Term t = tanh(op("Softplus", {x}));
  return d * (t + x * (1 - t * t) * sigmoid(x));
}

Term swish(Term d, Term x, Term y, const Step& s) {
  const Term gate = sigmoid(x * s.real("alpha"));
  return d * (gate + s.real("alpha") * y * (1 - gate));
}

Term dropout(const Step& s, size_t /*i*/, Term d) {
  if (!s[2]) return d;
  const Term ratio = s[1] ? cast(s[1], d.dtype()) : number(d.dtype(), 0.5);
  return where(s.result(1), d / where(s[2], 1 - ratio, 1), 0);
}

/// The result is linear in the scales, which are as many as the blocks.
Terms dequantize(const Step& s) {
  const Term levels = again(s.node, {s[0], filled(s[1].dtype(), shape(s[1]), 1), s[2]})[0];
  const Term scales = cast(s[1], levels.dtype());
  if (const int64_t block = s.integer("block_size"))
    return {levels * gather(scales, iota(size(levels, s.axis())) / block, s.axis())};
  return {levels * (fixed_count(scales) == 1 ? scalar(scales) : with_trailing(scales, levels.rank() - s.axis()))};
}

Derivative by_first_input(Derivative derivative) {
  derivative.inputs = kFirstInput;
  return derivative;
}

}  // namespace

Rows<Derivative> pointwise_derivatives() {
  return {
      {"Ceil Floor Round Sign Hardmax EyeLike Bernoulli RandomNormalLike RandomUniformLike", {}},
      {"Add Sum Cast", pointwise([](const Step&, size_t, Term d) { return d; })},
      {"Sub", pointwise([](const Step&, size_t i, Term d) { return i == 0 ? d : -d; })},
      {"Mean", pointwise([](const Step& s, size_t, Term d) { return d / s.node.inputs.size(); })},
      {"Mul", pointwise([](const Step& s, size_t i, Term d) { return d * s[1 - i]; })},
      {"Div", pointwise([](const Step& s, size_t i, Term d) { return i == 0 ? d / s[1] : -(d / s[1]) * s.result(); })},
      {"Mod", pointwise([](const Step& s, size_t i, Term d) {
         return i == 0 ? d : d * op("Round", {(s.result() - s[0]) / s[1]});
       })},
      {"Pow", pointwise(power)},
      {"PRelu", pointwise([](const Step& s, size_t i, Term d) {
         return i == 0 ? where(s[0] > 0, d, d * s[1]) : d * min(s[0], 0);
       })},
      {"Where",
       pointwise([](const Step& s, size_t i, Term d) { return i == 1 ? where(s[0], d, 0) : where(s[0], 0, d); }, true)},
      {"Max Min", pointwise(extreme, true)},
      {"Clip", pointwise(clip, true)},
      {"Dropout", by_first_input(pointwise(dropout))},
      {"DequantizeLinear", same_as(dequantize, 0b10)},

      {"Neg", unary<[](Term d, Term, Term) { return -d; }>()},
      {"Abs", unary<[](Term d, Term x, Term) { return d * op("Sign", {x}); }>()},
      {"Reciprocal", unary<[](Term d, Term, Term y) { return -(d * y * y); }>()},
      {"Sqrt", unary<[](Term d, Term, Term y) { return d * 0.5 / y; }>()},
      {"Exp", unary<[](Term d, Term, Term y) { return d * y; }>()},
      {"Log", unary<[](Term d, Term x, Term) { return d / x; }>()},
      {"Erf", unary<[](Term d, Term x, Term) { return d * (2 * inv_sqrtpi * exp(-(x * x))); }>()},
      {"Sin", unary<[](Term d, Term x, Term) { return d * op("Cos", {x}); }>()},
      {"Cos", unary<[](Term d, Term x, Term) { return d * -op("Sin", {x}); }>()},
      {"Tan", unary<[](Term d, Term, Term y) { return d * (1 + y * y); }>()},
      {"Asin", unary<[](Term d, Term x, Term) { return d / sqrt((1 - x) * (1 + x)); }>()},
      {"Acos", unary<[](Term d, Term x, Term) { return d / -sqrt((1 - x) * (1 + x)); }>()},
      {"Atan", unary<[](Term d, Term x, Term) { return d / (1 + x * x); }>()},
      {"Sinh", unary<[](Term d, Term x, Term) { return d * op("Cosh", {x}); }>()},
      {"Cosh", unary<[](Term d, Term x, Term) { return d * op("Sinh", {x}); }>()},
      {"Tanh", unary<[](Term d, Term, Term y) { return d * ((1 - y) * (1 + y)); }>()},
      {"Asinh", unary<[](Term d, Term x, Term) { return d / sqrt(x * x + 1); }>()},
      {"Acosh", unary<[](Term d, Term x, Term) { return d / sqrt((x - 1) * (x + 1)); }>()},
      {"Atanh", unary<[](Term d, Term x, Term) { return d / ((1 - x) * (1 + x)); }>()},

      // The next layer keeps the result anyway, so a rule reads that where it can.
      {"Relu", unary<[](Term d, Term, Term y) { return where(y > 0, d, 0); }>()},
      {"LeakyRelu", unary<[](Term d, Term x, Term, const Step& s) { return where(x > 0, d, d * s.real("alpha")); }>()},
      {"ThresholdedRelu",
       unary<[](Term d, Term x, Term, const Step& s) { return where(x > s.real("alpha"), d, 0); }>()},
      {"Shrink", unary<[](Term d, Term x, Term, const Step& s) { return where(abs(x) > s.real("lambd"), d, 0); }>()},
      {"Sigmoid", unary<[](Term d, Term, Term y) { return d * (y * (1 - y)); }>()},
      {"HardSigmoid",
       unary<[](Term d, Term, Term y, const Step& s) { return where((y > 0) & (y < 1), d * s.real("alpha"), 0); }>()},
      {"HardSwish", unary<[](Term d, Term x, Term) { return d * where(x <= -3, 0, where(x < 3, x / 3 + 0.5, 1)); }>()},
      {"Softplus", unary<[](Term d, Term x, Term) { return d * sigmoid(x); }>()},
      {"Softsign", unary<[](Term d, Term x, Term) { return d / ((1 + abs(x)) * (1 + abs(x))); }>()},
      {"Elu", unary<[](Term d, Term x, Term y, const Step& s) { return d * where(x > 0, 1, y + s.real("alpha")); }>()},
      {"Celu",
       unary<[](Term d, Term x, Term y, const Step& s) { return d * where(x > 0, 1, y / s.real("alpha") + 1); }>()},
      {"Selu", unary<[](Term d, Term x, Term y, const Step& s) {
         return d * where(x > 0, s.real("gamma"), y + s.real("gamma") * s.real("alpha"));
       }>()},
      {"Gelu", unary<gelu>()},
      {"Mish", unary<mish>()},
      {"Swish", unary<swish>()},
  };
}

}  // namespace clew::transforms
