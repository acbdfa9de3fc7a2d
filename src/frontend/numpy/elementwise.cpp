// NumPy's functions of elements. A formula keeps what it does not choose finite, so that its derivatives are too.
#include <cmath>
#include <functional>
#include <numbers>
#include <unordered_map>

#include "frontend/numpy/expression.h"

namespace clew::detail::numpy {
namespace {

using frontend::Expression;
using X = const Expression&;
using Unary = std::function<Expression(X)>;
using Binary = Expression (*)(X, X);

Unary standard(const char* op) {
  return [op](X x) { return x(op); };
}

/// Integers are whole already.
Unary rounding(const Unary& round) {
  return [round](X x) { return is_real(x.dtype()) ? round(x) : x; };
}

/// Also of -0.
Expression is_negative(X x) { return (x < 0) | (1 / x < 0); }

/// The second term makes up for the rounding of 1 + x.
Expression log1p(X x) {
  const Expression tame = select((x > -1) & (x < HUGE_VAL), x, 0), sum = 1 + tame;
  return (1 + x)("Log") - ((sum - 1) - tame) / sum;
}

/// Near 0, the second term makes up for the rounding of the power.
Expression expm1(X x) {
  const Expression is_small = x("Abs") < 1, power = x("Exp"), tame = select(is_small, power, 1);
  return (power - 1) + tame * (select(is_small, x, 0) - tame("Log"));
}

Expression hypot(X a, X b) {
  const Expression scale = safe_scale(larger(a("Abs"), b("Abs"))), x = a * scale, y = b * scale;
  return select(a("IsInf") | b("IsInf"), HUGE_VAL, root_of_squares(x * x + y * y) / scale);
}

/// The smaller side is divided by the larger, so the quotient and its derivatives are finite on both axes.
Expression arctan2(X y, X x) {
  const Expression is_steep = y("Abs") > x("Abs");
  const Expression small = select(is_steep, x, y), large = select(is_steep, y, x), is_corner = small("IsInf");
  const Expression above = select(is_corner, small("Sign"), small);
  const Expression below = select(is_corner, large("Sign"), select(equal(large, 0), HUGE_VAL, large));
  const Expression angle = (above / below)("Atan");
  const Expression half_turn = select(is_negative(y), -std::numbers::pi, y.like(std::numbers::pi));
  return select(is_steep, half_turn * 0.5 - angle, select(is_negative(x), half_turn + angle, angle));
}

Expression mod(X a, X b) {
  if (!is_real(a.dtype())) return modulo(a, b);
  const Expression rest = a("Mod", {b}, {{"fmod", int64_t{1}}});
  return select(((rest < 0) & (b > 0)) | ((rest > 0) & (b < 0)), rest + b, rest);
}

/// Back from float, unless the result is a truth.
Expression narrowed(X result, DType dtype) { return result.dtype() == DType::boolean ? result : result.cast(dtype); }

}  // namespace

Value elementwise(std::string_view function, const Given& x) {
  static const std::unordered_map<std::string_view, Unary> table{
      {"sin", standard("Sin")},
      {"cos", standard("Cos")},
      {"tan", standard("Tan")},
      {"arcsin", standard("Asin")},
      {"arccos", standard("Acos")},
      {"arctan", standard("Atan")},
      {"asin", standard("Asin")},
      {"acos", standard("Acos")},
      {"atan", standard("Atan")},
      {"sinh", standard("Sinh")},
      {"cosh", standard("Cosh")},
      {"tanh", standard("Tanh")},
      {"arcsinh", standard("Asinh")},
      {"arccosh", standard("Acosh")},
      {"arctanh", standard("Atanh")},
      {"exp", standard("Exp")},
      {"expm1", expm1},
      {"log", standard("Log")},
      {"log1p", log1p},
      {"log2", [](X v) { return v("Log") / std::numbers::ln2; }},
      {"log10", [](X v) { return v("Log") / std::numbers::ln10; }},
      {"sqrt", standard("Sqrt")},
      {"square", [](X v) { return v * v; }},
      {"positive", [](X v) { return v; }},
      {"abs", standard("Abs")},
      {"sign", standard("Sign")},
      {"floor", rounding(standard("Floor"))},
      {"ceil", rounding(standard("Ceil"))},
      {"trunc", rounding([](X v) { return select(v > 0, v("Floor"), v("Ceil")); })},
      {"round", rounding(standard("Round"))},
      {"isnan", standard("IsNaN")},
      {"isinf", standard("IsInf")},
      {"isfinite", [](X v) { return v("Abs") < HUGE_VAL; }},
  };
  return narrowed(table.at(function)(Expression(x).widened()), x.dtype);
}

Value elementwise(std::string_view function, const Given& a, const Given& b) {
  static const std::unordered_map<std::string_view, Binary> table{
      {"maximum", [](X x, X y) { return x.dtype() == DType::boolean ? x | y : larger(x, y); }},
      {"minimum", [](X x, X y) { return x.dtype() == DType::boolean ? x & y : smaller(x, y); }},
      {"power", [](X x, X y) { return x("Pow", {y}); }},
      {"mod", mod},
      {"hypot", hypot},
      {"arctan2", arctan2},
  };
  return narrowed(table.at(function)(Expression(a).widened(), Expression(b).widened()), a.dtype);
}

Value choose(const Given& condition, const Given& a, const Given& b) {
  const Expression truth = Expression(condition).cast(DType::boolean), x = a, y = b;
  // ONNX Runtime has no Where for bool.
  return a.dtype == DType::boolean ? (truth & x) | (truth("Not") & y) : select(truth, x, y);
}

}  // namespace clew::detail::numpy
