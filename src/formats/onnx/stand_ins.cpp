#include "formats/onnx/stand_ins.h"

#include <functional>
#include <map>
#include <numbers>
#include <numeric>

#include "formats/onnx/leftovers.h"
#include "ir/rewrite.h"
#include "ir/walk.h"

namespace clew::formats {
namespace {

using V = ir::Value*;

/// A formula ends in a Reshape to its argument's shape, which has this name and the function's.
constexpr std::string_view kMark = "clew.formula_for.";

/// Of the circular and hyperbolic functions, ONNX Runtime has only Sin and Tanh for double. The others follow from
/// those to within a few units in the last place. What a Where does not choose stays finite, for derivatives.
class Doubles {
 public:
  explicit Doubles(const ir::Builder& b) : b_(b) {}

  /// Far out, sin 2x / 2 sin x keeps the digits that 1 - 2 sin²(x/2) loses near a zero, until 2x overflows.
  V cos(V x) const {
    V half = b_("Sin", {mul(x, 0.5)}), can_double = b_("And", {exceeds(x, 1), b_("Not", {exceeds(x, 0x1p1022)})});
    V tame = where(can_double, x, 1.0), quotient = div(b_("Sin", {mul(tame, 2)}), mul(b_("Sin", {tame}), 2));
    return turned_sine(x, 1, where(can_double, quotient, sub(number(1), mul(mul(half, half), 2))));
  }
  V tan(V x) const { return div(turned_sine(x, 0, b_("Sin", {x})), cos(x)); }
  V atan(V x) const {
    V is_infinite = b_("IsInf", {x});
    return angle(where(is_infinite, b_("Sign", {x}), x), where(is_infinite, number(0), 1.0));
  }
  V asin(V x) const { return angle(x, other_side(x)); }
  V acos(V x) const { return mul(angle(b_("Sqrt", {sub(number(1), x)}), b_("Sqrt", {add(x, 1)})), 2); }

  /// The power is taken in halves, so that it overflows no sooner than the result.
  V cosh(V x) const {
    V up = b_("Exp", {mul(x, 0.5)}), down = b_("Exp", {mul(x, -0.5)});
    return add(mul(mul(up, 0.5), up), mul(mul(down, 0.5), down));
  }
  V sinh(V x) const { return mul(b_("Tanh", {x}), cosh(x)); }
  V asinh(V x) const {
    V sign = sign_of(x), size = mul(x, sign);
    return mul(sign,
               logarithmic(size, [&](V a) { return add(a, div(mul(a, a), add(b_("Sqrt", {add(mul(a, a), 1)}), 1))); }));
  }
  V acosh(V x) const {
    return logarithmic(x, [&](V a) { return add(add(a, -1), mul(b_("Sqrt", {add(a, -1)}), b_("Sqrt", {add(a, 1)}))); });
  }
  V atanh(V x) const {
    V sign = sign_of(x), size = mul(x, sign);
    return mul(mul(sign, 0.5), log1p(div(mul(size, 2), sub(number(1), size))));
  }

 private:
  static constexpr double kHuge = 1e300;

  V number(double value) const { return b_.real(DType::float64, value); }
  V add(V x, V y) const { return b_("Add", {x, y}); }
  V add(V x, double y) const { return add(x, number(y)); }
  V sub(V x, V y) const { return b_("Sub", {x, y}); }
  V mul(V x, V y) const { return b_("Mul", {x, y}); }
  V mul(V x, double y) const { return mul(x, number(y)); }
  V div(V x, V y) const { return b_("Div", {x, y}); }
  V where(V condition, V x, V y) const { return b_("Where", {condition, x, y}); }
  V where(V condition, V x, double y) const { return where(condition, x, number(y)); }
  V exceeds(V x, double limit) const { return b_("Greater", {b_("Abs", {x}), number(limit)}); }
  V sign_of(V x) const { return where(b_("Less", {x, number(0)}), number(-1), 1.0); }
  V other_side(V x) const { return b_("Sqrt", {mul(sub(number(1), x), add(x, 1))}); }

  /// The sine of x and some quarter turns. ONNX Runtime's loses its digits near its zeros, so the half turns come off
  /// first, with π/2 in three parts whose first two multiply exactly. Past where they do, the result is `far`.
  V turned_sine(V x, double quarters, V far) const {
    V is_far = exceeds(x, 1e6), near = where(is_far, number(0), x);
    V halves = b_("Round", {add(mul(near, std::numbers::inv_pi), quarters / 2)});
    V count = add(mul(halves, 2), -quarters);
    V rest = near;
    for (const double part : {0x1.921fb544p+0, 0x1.0b4611a6p-34, 0x1.3198a2e037073p-69})
      rest = sub(rest, mul(count, part));
    V is_odd = sub(halves, mul(b_("Floor", {mul(halves, 0.5)}), 2));
    return where(is_far, far, mul(b_("Sin", {rest}), add(mul(is_odd, -2), 1)));
  }

  /// Of the point (x, y), where x is not negative. The float's answer is turned by the tangent of what it misses.
  V angle(V y, V x) const {
    V is_steep = b_("Greater", {b_("Abs", {y}), x});
    V slope = div(where(is_steep, x, y), where(is_steep, y, x));
    V rough = b_.cast(b_("Atan", {b_.cast(slope, DType::float32)}), DType::float64);
    V sine = b_("Sin", {rough}), cosine = other_side(sine);
    V exact = sub(rough, div(sub(sine, mul(slope, cosine)), add(cosine, mul(slope, sine))));
    return where(is_steep, sub(mul(sign_of(y), std::numbers::pi / 2), exact), exact);
  }

  /// The second term makes up for the rounding of 1 + x.
  V log1p(V x) const {
    V tame = where(exceeds(x, kHuge), number(0), x), sum = add(tame, 1);
    return sub(b_("Log", {add(x, 1)}), div(sub(add(sum, -1), tame), sum));
  }

  /// log(1 + excess(x)), which is log 2x long before a square of x overflows.
  V logarithmic(V x, const std::function<V(V)>& excess) const {
    V is_large = b_("Greater", {x, number(1e9)});
    return where(is_large, add(b_("Log", {where(is_large, x, 1.0)}), std::numbers::ln2),
                 log1p(excess(where(is_large, number(2), x))));
  }

  const ir::Builder& b_;
};

bool takes_doubles(const ir::Node& node) { return node.input(0) && node.inputs[0]->type.dtype() == DType::float64; }

using Function = V (Doubles::*)(V) const;

Function missing_function(const ir::Node& node) {
  static const std::map<std::string_view, Function> table{
      {"Cos", &Doubles::cos},     {"Tan", &Doubles::tan},     {"Asin", &Doubles::asin}, {"Acos", &Doubles::acos},
      {"Atan", &Doubles::atan},   {"Sinh", &Doubles::sinh},   {"Cosh", &Doubles::cosh}, {"Asinh", &Doubles::asinh},
      {"Acosh", &Doubles::acosh}, {"Atanh", &Doubles::atanh},
  };
  if (!node.domain.empty() || !takes_doubles(node)) return nullptr;
  const auto found = table.find(node.op);
  return found == table.end() ? nullptr : found->second;
}

/// ONNX Runtime computes this one in double, which loses the low bits of integers past 2^53.
bool is_wide_remainder(const ir::Node& node) {
  if (!node.is("Mod") || node.get<int64_t>("fmod") == 0) return false;
  const DType dtype = node.inputs[0]->type.dtype();
  return dtype == DType::int64 || dtype == DType::uint64;
}

template <class Predicate>
bool has_node(const ir::Graph& graph, const Predicate& holds) {
  bool found = false;
  ir::for_each_node(graph, [&](const ir::Node& node) { found = found || holds(node); });
  return found;
}

/// ONNX Runtime moves a Transpose up to a MatMul and fuses the two, into an operator that it lacks for double.
bool has_product_of_doubles(const ir::Graph& graph) {
  return has_node(graph, [](const ir::Node& node) { return node.is("MatMul") && takes_doubles(node); });
}

bool is_transpose_of_doubles(const ir::Node& node) {
  constexpr size_t letters = 26;
  if (!node.is("Transpose") || !takes_doubles(node)) return false;
  const size_t rank = node.inputs[0]->type.dims().size();
  return rank >= 2 && rank <= letters;
}

V as_einsum(const ir::Builder& b, const ir::Node& transpose) {
  std::string from(transpose.inputs[0]->type.dims().size(), ' ');
  std::iota(from.begin(), from.end(), 'a');
  std::string to(from.rbegin(), from.rend());
  if (const auto* order = transpose.find<std::vector<int64_t>>("perm")) {
    to.clear();
    for (const int64_t axis : *order) to += from.at(axis);
  }
  return b("Einsum", transpose.inputs, {{"equation", from + "->" + to}});
}

}  // namespace

bool needs_stand_ins(const ir::Graph& graph) {
  return has_node(graph, [](const ir::Node& node) { return is_wide_remainder(node) || missing_function(node); }) ||
         (has_product_of_doubles(graph) && has_node(graph, is_transpose_of_doubles));
}

void write_stand_ins(ir::Graph& graph) {
  const bool may_fuse = has_product_of_doubles(graph);
  ir::replace_nodes(graph, [&](const ir::Builder& b, const ir::Node& node) -> ir::Values {
    if (is_wide_remainder(node)) return {b("Sub", {node.inputs[0], b("Mul", {b("Div", node.inputs), node.inputs[1]})})};
    if (may_fuse && is_transpose_of_doubles(node)) return {as_einsum(b, node)};
    const Function function = missing_function(node);
    if (!function) return {};
    V shape = b("Shape", node.inputs);
    shape->name = std::string(kMark) + node.op;
    return {b.reshape((Doubles(b).*function)(node.inputs[0]), shape)};
  });
}

void restore_functions(ir::Graph& graph) {
  ir::Values formulas;
  ir::for_each_node(graph, [&](ir::Node& node) {
    const ir::Value* shape = node.is("Reshape") ? node.input(1) : nullptr;
    if (!shape || !shape->name.starts_with(kMark) || !shape->producer || !shape->producer->is("Shape")) return;
    // A file numbers the names that repeat.
    const std::string name = shape->name.substr(kMark.size());
    ir::Node function{.op = name.substr(0, name.find('_')), .inputs = shape->producer->inputs};
    if (!missing_function(function)) return;
    formulas.insert(formulas.end(), node.inputs.begin(), node.inputs.end());
    node.attributes.clear();
    node.op = std::move(function.op);
    node.inputs = std::move(function.inputs);
  });
  if (!formulas.empty()) remove_leftovers(graph, std::move(formulas));
}

}  // namespace clew::formats
